"""A local recipe for OpenSSL, which stands for the system's copy."""

from conan import ConanFile


class SystemOpenSsl(ConanFile):
    name = "openssl"
    version = "3.0.0"
    package_type = "shared-library"

    def package_info(self) -> None:
        self.cpp_info.includedirs = []
        self.cpp_info.libdirs = []
        self.cpp_info.system_libs = ["ssl", "crypto"]
