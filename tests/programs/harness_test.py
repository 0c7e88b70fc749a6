"""The judge must fail each kind of wrong run, or the programs prove nothing."""

import unittest

from markers import MarkerError, parse_markers
from verdict import Run, correct_run_problems, faulty_run_problems

SOURCE = """// REPORT: element 4 of 4
// REPORT-NOT: origin=0
a[i] = 0;  // EXPECT kind=out-of-bounds thread=4,0,0 allocation.size=16
b[i] = 0;
c[i] = 0;  // MAY-REPORT
"""
FINDING = {
    "kind": "out-of-bounds",
    "file": "/src/p.cu",
    "line": 3,
    "thread": [4, 0, 0],
    "allocation": {"size": 16},
}
REPORT = "cudamem: at p.cu:3:6, element 4 of 4"


def problems(findings, stderr=REPORT, status=66, source=SOURCE):
    return "\n".join(
        faulty_run_problems(Run(status, stderr, findings), parse_markers(source), "p.cu")
    )


class FaultyRun(unittest.TestCase):
    def test_accepts_the_expected_finding_and_a_tolerated_one(self):
        self.assertEqual(problems([FINDING, FINDING | {"line": 5}]), "")

    def test_rejects_a_finding_that_differs_in_any_field(self):
        for change in ({"line": 4}, {"file": "q.cu"}, {"thread": [5, 0, 0]}, {"allocation": {}}):
            self.assertIn("no finding has", problems([FINDING | change]))

    def test_rejects_extra_and_repeated_findings(self):
        self.assertIn("unexpected", problems([FINDING, FINDING | {"line": 4}]))
        self.assertIn("repeated", problems([FINDING, FINDING]))

    def test_rejects_a_finding_even_if_no_line_is_marked(self):
        self.assertIn("unexpected", problems([FINDING], source="// EXIT: 66"))
        self.assertEqual(problems([FINDING], source="// MAY-REPORT-IN: p.cu"), "")

    def test_reads_the_text_and_the_status(self):
        self.assertIn("does not name line 3", problems([FINDING], "p.cu:31 element 4 of 4"))
        self.assertIn("lacks", problems([FINDING], "p.cu:3"))
        self.assertIn("has 'origin=0'", problems([FINDING], REPORT + " origin=0"))
        self.assertIn("exit status 0", problems([FINDING], status=0))

    def test_compares_with_the_launch_when_asked(self):
        source = "k<<<1, 1>>>();  // EXPECT at=launch kind=out-of-bounds"
        finding = FINDING | {"launch": {"file": "p.cu", "line": 1}}
        self.assertEqual(problems([finding], "p.cu:1", source=source), "")
        self.assertIn("no finding has", problems([FINDING | {"line": 1}], "p.cu:1", source=source))


class CorrectRun(unittest.TestCase):
    def test_must_be_silent_and_succeed(self):
        markers = parse_markers("")
        self.assertEqual(correct_run_problems(Run(0, "", []), markers), [])
        for run in (Run(1, "", []), Run(0, "cudamem: x", []), Run(0, "", [FINDING])):
            self.assertEqual(len(correct_run_problems(run, markers)), 1)

    def test_must_have_been_checked_unless_it_says_why_not(self):
        source = "k<<<1, 1>>>();"
        self.assertEqual(correct_run_problems(Run(0, "", [], 1, 0), parse_markers(source)), [])
        for run in (Run(0, "", [], 0, 0), Run(0, "", [], 1, 1)):
            self.assertEqual(len(correct_run_problems(run, parse_markers(source))), 1)
            excused = parse_markers(f"// UNCHECKED: it is exempt\n{source}")
            self.assertEqual(correct_run_problems(run, excused), [])


class Parsing(unittest.TestCase):
    def test_names_the_line_of_a_mistake(self):
        for line in ("// OPTION: sync=1", "// GPU-ONLY:", "f();  // EXPECT leak"):
            with self.assertRaisesRegex(MarkerError, "line 2"):
                parse_markers("\n" + line)
