"""From lines of generated source to the Python strings that they came from."""

import runpy
import sys

from workspace import SOURCE_ROOT, Workspace

sys.path.insert(0, str(SOURCE_ROOT / "tools/python/startup"))
from _cudamem.origins import origins_of

PREAMBLE = "#include <some.h>\n\n"


class Origins(Workspace):
    def lines_of(self, script, template="{}"):
        """For each generated line that has an origin, that origin's line."""
        file = self.write("app.py", f"{script}\nfound = find(SOURCE)  # Kernel(\n")
        scope = {"find": lambda source: origins_of(PREAMBLE + template.format(source))}
        found = runpy.run_path(file, scope)["found"]
        return {line: at for line, (name, at) in found.items() if name == str(file)}

    def test_a_long_string(self):
        script = '\nSOURCE = r"""\nvoid k(int* p) {\n  p[1] = 0;\n\n  p[1] = 0;\n}"""'
        self.assertEqual(self.lines_of(script), {3: 2, 4: 3, 5: 4, 6: 5, 7: 6, 8: 7})

    def test_a_string_that_begins_with_a_backslash_in_a_file_with_crlf(self):
        script = "SOURCE = '''\\\r\nvoid k(int* p) {\r\n  p[1] = 0;\r\n}'''"
        self.assertEqual(self.lines_of(script), {3: 2, 4: 3, 5: 4})

    def test_strings_side_by_side(self):
        script = 'SOURCE = (\n"void k(int* p) {\\n"\n"  p[1] = 0;\\n"\n"}")'
        self.assertEqual(self.lines_of(script), {3: 2, 4: 3, 5: 4})

    def test_an_operation_inside_a_template(self):
        self.assertEqual(
            self.lines_of("\n\nSOURCE = 'y = x[i + 1]'", "for (;;) {{\n {};\n}}"), {4: 3}
        )

    def test_a_line_with_a_value_put_in(self):
        script = 'SOURCE = f"""void kernel(int* p) {{\n  p[{3}] = 0;\n  return;\n}}"""'
        self.assertEqual(self.lines_of(script), {3: 1, 4: 2, 5: 3, 6: 4})

    def test_a_string_that_shares_only_a_line_is_no_origin(self):
        script = "OTHER = 'void other(int* p) {\\nreturn;\\n}'\nSOURCE = 'void k() {' + '\\nreturn'"
        self.assertNotIn(1, self.lines_of(script).values())
