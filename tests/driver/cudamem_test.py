"""cudamem run, report and doctor."""

import json
import os
import sys
from xml.etree import ElementTree

from workspace import CLANG, CUDAMEM, DEMO, Workspace

ODD_NAME = 'a b"<&>\x1b[31m%é\uffff'

# Stands in for a checked program: `fake.py LAUNCHES STATUS [FINDING]`.
FAKE_PROGRAM = """
import json, os, shlex, sys
options = dict(word.split("=", 1) for word in shlex.split(os.environ["CUDAMEM_OPTIONS"]))
with open(options["summary"], "a") as file:
    print(json.dumps({"checked_launches": int(sys.argv[1]), "unchecked_launches": 1}), file=file)
with open(options["json"].replace("%p", str(os.getpid())), "a") as file:
    print(*sys.argv[3:], file=file)
sys.exit(int(sys.argv[2]))
"""


def finding(file="/src/a.cu", line=3, **fields):
    place = {"file": file, "line": line, "column": 5, "function": "fill"}
    launch = {"file": file, "line": 9, "grid": [1, 1, 1], "block": [5, 1, 1], "index": 1}
    return json.dumps(
        {"version": 1, "kind": "out-of-bounds", "access": "write", "space": "global", "size": 4}
        | place
        | {"stack": [place], "kernel": "fill(int*)", "launch": launch, "count": 2}
        | {"message": "a[4] is past the end"}
        | fields
    )


class Report(Workspace):
    def report(self, form, *logs, status=66):
        output = self.call(CUDAMEM, "report", f"--format={form}", "-o", "out", *logs, status=status)
        return output, (self.folder / "out").read_text()

    def odd_sarif(self):
        lines = [finding(f"{self.folder}/{ODD_NAME}.cu"), finding(), '{"version":1,"kind":"hang"}']
        return json.loads(self.report("sarif", self.write("a", "\n".join([*lines, "{"])))[1])

    def test_merges_the_ranks_logs(self):
        self.write("logs/0.jsonl", f"{finding()}\n")
        self.write("logs/1.jsonl", f"\ufeff{finding()}\r\n\r\n{finding(line=4)}\r\n")
        output, merged = self.report("json", "logs")
        self.assertIn("2 findings in 2 logs", output)
        self.assertEqual([json.loads(line)["count"] for line in merged.splitlines()], [4, 2])
        self.assertEqual(self.call(CUDAMEM, "report", "logs", status=66).count("a.cu:3:5"), 1)

    def test_a_bad_line_is_named_and_costs_no_finding(self):
        output, text = self.report("text", self.write("cut", f'{{"vers\n{finding()}\n'))
        self.assertIn("cut:1:", output)
        self.assertIn("a.cu:3", text)
        self.assertIn("cannot read", self.report("text", "absent", status=65)[0])

    def test_refuses_bad_arguments_and_keeps_its_input(self):
        log = self.write("log", finding())
        for words in (["--format=html", log], ["--fromat", log], [], [log, "-o", log]):
            self.call(CUDAMEM, "report", *words, status=64)
        self.assertEqual(log.read_text(), finding())

    def test_junit_keeps_odd_names_as_text(self):
        log = self.write("log", finding(f"/{ODD_NAME}.cu", kernel=ODD_NAME))
        suite = ElementTree.fromstring(self.report("junit", log)[1])[0]
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("1", "1"))
        self.assertIn('a b"<&>\\x1b[31m%é', suite[0].get("name").lower())
        self.assertEqual(suite[0][0].get("type"), "out-of-bounds")

    def test_junit_of_an_empty_log_has_one_passing_test(self):
        suite = ElementTree.fromstring(self.report("junit", self.write("log", ""), status=0)[1])[0]
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("1", "0"))

    def test_sarif_places_and_rules(self):
        run = self.odd_sarif()["runs"][0]
        inside, outside, placeless = run["results"]
        place = inside["locations"][0]["physicalLocation"]
        self.assertEqual(place["region"], {"startLine": 3, "startColumn": 5})
        self.assertEqual(
            place["artifactLocation"],
            {"uri": "a%20b%22%3C%26%3E%1B%5B31m%25%C3%A9%EF%BF%BF.cu", "uriBaseId": "SRCROOT"},
        )
        self.assertIn('"file:///src/a.cu"', json.dumps(outside["locations"]))
        self.assertEqual(inside["message"]["text"], r"a\[4\] is past the end")
        self.assertEqual(run["tool"]["driver"]["rules"][placeless["ruleIndex"]]["id"], "hang")
        self.assertFalse(run["invocations"][0]["executionSuccessful"])

    def test_sarif_fits_the_schema(self):
        schema = os.environ.get("CUDAMEM_SARIF_SCHEMA")
        if not schema:
            self.skipTest("CUDAMEM_SARIF_SCHEMA does not name OASIS's sarif-schema-2.1.0.json")
        self.odd_sarif()
        self.call("jsonschema", "--instance", "out", schema)

    def test_every_result_has_a_message_and_a_place(self):
        self.write("a.cu", "\n\n/*é*/a[4] = 1;\n")
        worded = finding(f"{self.folder}/a.cu", column=7, stack=None, message="out-of-bounds write")
        worded = worded.replace(
            "out-of-bounds write", "out-of-bounds write of 4 bytes in global memory"
        )
        log = self.write("log", worded + '\n{"version":1,"kind":"hang"}\n')
        run = json.loads(self.report("sarif", log)[1])["runs"][0]
        places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
        self.assertEqual((run["columnKind"], len(places)), ("unicodeCodePoints", 2))
        self.assertEqual(places[0]["region"]["startColumn"], 6)
        self.assertIn("write of 4 bytes", run["results"][0]["message"]["text"])
        failure = ElementTree.fromstring(self.report("junit", log)[1])[0][0][0]
        self.assertIn("write of 4 bytes", failure.get("message"))

    def test_a_huge_line_or_another_encoding_costs_no_other_finding(self):
        huge = self.write("huge", "x" * (17 << 20) + f"\n{finding()}\n")
        wide = self.folder / "wide"
        wide.write_text(finding(line=4), encoding="utf-16")
        output, text = self.report("text", huge, wide)
        self.assertIn("huge:1: the line is longer than 16 MiB", output)
        self.assertIn("wide is in UTF-16", output)
        self.assertIn("a.cu:3", text)

    def test_lists_the_other_launch_places_of_one_finding(self):
        other = finding(launch={"file": "/src/b.cu", "line": 21})
        output, text = self.report("text", self.write("log", f"{finding()}\n{other}\n{other}\n"))
        self.assertIn("1 finding in", output)
        self.assertEqual(text.count("b.cu:21"), 1)


class Run(Workspace):
    def run_fake(self, *arguments, status, options=()):
        fake = self.write("fake.py", FAKE_PROGRAM)
        return self.call(CUDAMEM, "run", *options, sys.executable, fake, *arguments, status=status)

    def test_passes_when_checked_kernels_ran_clean(self):
        output = self.run_fake("3", "0", status=0)
        self.assertRegex(output, "0 findings in 3 checked launches by 1 .* 1 launch ran unchecked")

    def test_fails_when_a_child_could_not_log_its_finding(self):
        self.call(CLANG, "-fsanitize-cudamem", DEMO)
        child = 'CUDAMEM_OPTIONS="$CUDAMEM_OPTIONS json=/dev/full" ./a.out; true'
        output = self.call(CUDAMEM, "run", "--junit", "j.xml", "--", "sh", "-c", child, status=66)
        self.assertIn("1 finding could not be logged", output)
        self.assertEqual(ElementTree.parse(self.folder / "j.xml").getroot().get("errors"), "1")

    def test_relative_files_hold_for_a_child_in_another_folder(self):
        self.call(CLANG, "-fsanitize-cudamem", DEMO)
        self.write("known.supp", "out-of-bounds:./demo.cu:7\n")
        self.write("options", "suppressions=known.supp\n")
        child = ["sh", "-c", "mkdir other && cd other && ../a.out"]
        self.assertIn(
            "0 findings", self.call(CUDAMEM, "run", "--options", "include=options", *child)
        )

    def test_fails_when_nothing_was_checked(self):
        self.assertIn("no checked kernel ran", self.run_fake("0", "0", status=67))
        self.call(CUDAMEM, "run", "--junit", "out.xml", "--", "true", status=67)
        self.assertEqual(ElementTree.parse(self.folder / "out.xml").getroot().get("errors"), "1")

    def test_keeps_a_failed_commands_status(self):
        self.assertIn("failed with status 8", self.run_fake("3", "8", status=8))

    def test_a_finding_fails_a_command_that_passed(self):
        self.run_fake("3", "0", finding(), status=66, options=["--sarif=out", "--log-dir", "logs"])
        self.assertEqual(
            len(json.loads((self.folder / "out").read_text())["runs"][0]["results"]), 1
        )
        self.assertIn("not empty", self.run_fake("3", "0", status=64, options=["--log-dir=logs"]))

    def test_mistakes_show_before_the_command_runs(self):
        for option in ("--options=leeks=1", "--sarif=absent/out"):
            self.call(CUDAMEM, "run", option, "touch", "ran", status=64)
        self.assertFalse((self.folder / "ran").exists())

    def test_merges_real_processes(self):
        self.call(CLANG, "-fsanitize-cudamem", DEMO, "-o", "demo")
        suite = ["sh", "-c", "./demo & ./demo; wait"]
        output = self.call(CUDAMEM, "run", "--log-dir=100%p", "--", *suite, status=66)
        self.assertEqual(output.count("out-of-bounds write"), 1)
        self.assertIn("1 finding in 2 checked launches by 2 processes", output)


class Doctor(Workspace):
    def test_is_content_with_this_machine(self):
        self.assertRegex(self.call(CUDAMEM, "doctor"), "ok +trial")

    def test_names_each_problem_and_its_remedy(self):
        output = self.call(
            CUDAMEM, "doctor", status=1, CUDAMEM_CLANG="/no", CUDAMEM_OPTIONS="leeks=1"
        )
        self.assertRegex(output, "PROBLEM +clang .*Install clang-22")
        self.assertRegex(output, "PROBLEM +options .*leaks")
        self.assertRegex(output, "ok +toolkit")

    def test_help_and_version_everywhere(self):
        for command in ([], ["run"], ["report"], ["doctor"]):
            self.assertIn("usage:", self.call(CUDAMEM, *command, "--help"))
            self.assertRegex(self.call(CUDAMEM, *command, "--version"), r"^cudamem \d")
        self.assertIn("-fsanitize-cudamem", self.call(CLANG, "--help"))
        self.assertRegex(self.call(CLANG, "--version"), r"(?s)clang version 22.*\ncudamem \d")
