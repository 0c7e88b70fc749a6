"""Each way of getting cudamem gives one that checks the demo with no help from the checkout."""

import os
import shutil

from workspace import ARCHITECTURE, DEMO, DEMO_FAULT, PREFIX, SOURCE_ROOT, TOOLKIT, Workspace

FETCHING_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX CUDA)
include(FetchContent)
FetchContent_Declare(cudamem GIT_REPOSITORY "file://${CMAKE_SOURCE_DIR}/origin" GIT_TAG main)
FetchContent_MakeAvailable(cudamem)
add_executable(demo demo.cu)
cudamem_instrument(demo)
"""


class Installing(Workspace):
    def assert_stands_alone(self, compiler, *flags):
        self.call(compiler, *flags, shutil.copy(DEMO, self.folder), "-o", "demo")
        self.assertNotIn(os.fsencode(PREFIX / "lib"), (self.folder / "demo").read_bytes())
        self.assert_finds(["./demo"], DEMO_FAULT)

    def pack(self, generator, pattern):
        self.call("cpack", "--config", PREFIX / "CPackConfig.cmake", "-G", generator, "-B", "out")
        return next(self.folder.glob(f"out/{pattern}"))

    def test_installed_and_then_moved(self):
        self.call("cmake", "--install", PREFIX, "--prefix", self.folder / "first")
        moved = (self.folder / "first").rename(self.folder / "second")
        self.assertTrue((moved / "include/cudamem.h").exists())
        self.assert_stands_alone(moved / "bin/clang++", "-fsanitize-cudamem")

    def test_tarball(self):
        self.call("tar", "xf", self.pack("TGZ", "*.tar.gz"), "--strip-components=1")
        self.assert_stands_alone(self.folder / "bin/cudamem-nvcc", f"-arch={ARCHITECTURE}")

    def test_debian_package_keeps_the_bare_name_apart(self):
        if not shutil.which("dpkg-deb"):
            self.skipTest("there is no dpkg-deb")
        self.call("dpkg-deb", "--extract", self.pack("DEB", "*.deb"), ".")
        self.assertCountEqual(
            [file.name for file in self.folder.glob("usr/bin/*")],
            ["cudamem", "cudamem-clang++", "cudamem-nvcc"],
        )
        self.assert_stands_alone(self.folder / "usr/lib/cudamem/bin/clang++", "-fsanitize-cudamem")

    def test_fetched_from_git_by_a_users_project(self):
        for part in ("pass", "runtime", "tools"):
            shutil.copytree(SOURCE_ROOT / part, self.folder / "origin" / part)
        shutil.copy(SOURCE_ROOT / "CMakeLists.txt", self.folder / "origin")
        git = ["git", "-C", "origin", "-c", "user.name=test", "-c", "user.email=test@invalid"]
        for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "All"]):
            self.call(*git, *words)
        self.write("CMakeLists.txt", FETCHING_PROJECT)
        shutil.copy(DEMO, self.folder)

        settings = [
            f"-DCMAKE_CXX_COMPILER={os.environ['CUDAMEM_TEST_CXX']}",
            f"-DCMAKE_CUDA_COMPILER={TOOLKIT}/bin/nvcc",
            f"-DCMAKE_CUDA_ARCHITECTURES={ARCHITECTURE.removeprefix('sm_')}",
        ]
        self.call("cmake", "-B", "out", *settings)
        shutil.rmtree(self.folder / "origin")
        self.call("cmake", "--build", "out", "--target", "demo", "--parallel", str(os.cpu_count()))
        self.assert_finds(["out/demo"], DEMO_FAULT)
