"""A local recipe for hiredis, which builds the source tree that HIREDIS_SOURCE names."""

import os
import re
from pathlib import Path

from conan import ConanFile
from conan.tools.cmake import CMake, cmake_layout
from conan.tools.files import copy, load


class Hiredis(ConanFile):
    name = "hiredis"
    package_type = "static-library"
    settings = "os", "arch", "compiler", "build_type"
    languages = "C"
    generators = "CMakeToolchain"

    def set_version(self) -> None:
        header = load(self, Path(os.environ["HIREDIS_SOURCE"]) / "hiredis.h")
        self.version = ".".join(re.findall(r"#define HIREDIS_(?:MAJOR|MINOR|PATCH) (\d+)", header))

    def export_sources(self) -> None:
        copy(self, "*", os.environ["HIREDIS_SOURCE"], self.export_sources_folder)

    def layout(self) -> None:
        cmake_layout(self)

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure(variables={"BUILD_SHARED_LIBS": "OFF", "DISABLE_TESTS": "ON"})
        cmake.build()

    def package(self) -> None:
        CMake(self).install()

    def package_info(self) -> None:
        self.cpp_info.libs = ["hiredisd" if self.settings.build_type == "Debug" else "hiredis"]
