"""A few generated kernels, with fixed seeds. fuzz_kernels.py runs any number."""

from fuzz_kernels import build, judge_all
from workspace import ARCHITECTURE, PREFIX, Workspace


class GeneratedKernels(Workspace):
    def check(self, seeds, variant):
        batch = build(self.folder, PREFIX, seeds, variant, ARCHITECTURE)
        tally, problems = judge_all([batch], range(6), "auto", jobs=1)
        self.assertEqual(problems, [])
        self.assertGreater(tally["correct"], len(seeds))
        self.assertGreater(tally["faulty"], len(seeds))

    def test_agree_with_the_reference_when_optimised(self):
        self.check(range(10), "O2")

    def test_agree_with_the_reference_without_proofs(self):
        self.check(range(10, 15), "O2-unproved")

    def test_agree_with_the_reference_when_not_optimised(self):
        self.check(range(15, 20), "O0")

    def test_agree_with_the_reference_when_lifted(self):
        self.check(range(20, 30), "lifted-O2")

    def test_merged_accesses_keep_their_own_lines(self):
        # The optimiser reorders the first one's phi, and merges the second one's widened indices.
        batches = [
            build(self.folder, PREFIX, range(seed, seed + 1), "O2", ARCHITECTURE)
            for seed in (6336, 7240)
        ]
        tally, problems = judge_all(batches, range(1, 2), "auto", jobs=1)
        self.assertEqual(problems, [])
        self.assertEqual(tally["faulty"], 2)
