"""The Conan 2 recipe. From the repository's root: conan create cmake/conan -s compiler.cppstd=20"""

import re
from pathlib import Path

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.files import copy, load

required_conan_version = ">=2.0"


class Redlock(ConanFile):
    name = "redlock"
    description = "Distributed locks on Redis for C++20, header-only, on hiredis"
    license = "MIT"
    topics = ("redis", "lock", "mutex", "header-only")
    package_type = "header-library"
    settings = "os", "arch", "compiler", "build_type"
    options = {"with_tls": [True, False]}
    default_options = {"with_tls": False}
    no_copy_source = True

    @property
    def _repository(self) -> Path:
        return Path(self.recipe_folder).parents[1]

    def set_version(self) -> None:
        project = load(self, self._repository / "CMakeLists.txt")
        self.version = re.search(r"project\(redlock VERSION ([0-9.]+)", project)[1]

    def export_sources(self) -> None:
        for pattern in ("LICENSE", "include/*", "cmake/redlock.cpp", "cmake/redlockCompiled.cmake"):
            copy(self, pattern, self._repository, self.export_sources_folder, excludes="build")

    def requirements(self) -> None:
        self.requires("hiredis/[>=0.14.1 <2]")
        if self.options.with_tls:
            self.requires("openssl/[>=1.1.1 <5]")

    def validate(self) -> None:
        check_min_cppstd(self, 20)

    def package_id(self) -> None:
        self.info.clear()

    def package(self) -> None:
        copy(self, "LICENSE", self.source_folder, Path(self.package_folder) / "licenses")
        for pattern in ("include/*", "cmake/*"):
            copy(self, pattern, self.source_folder, self.package_folder)

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        self.cpp_info.set_property("cmake_build_modules", ["cmake/redlockCompiled.cmake"])
        if self.options.with_tls:
            self.cpp_info.set_property("cmake_target_aliases", ["redlock::tls"])
        if self.settings.os == "Windows":
            self.cpp_info.system_libs = ["ws2_32", "bcrypt"]
            # Unoptimised, the library has more sections than a plain object file can hold.
            if self.settings.compiler == "gcc":
                self.cpp_info.cxxflags = ["-Wa,-mbig-obj"]
            elif self.settings.compiler == "msvc":
                self.cpp_info.cxxflags = ["/bigobj"]
        elif self.settings.os in ("Linux", "FreeBSD"):
            self.cpp_info.system_libs = ["pthread"]
