# The targets that this makes cannot be seen from the parent directory.
find_package(hiredis CONFIG REQUIRED PATHS "${HIREDIS_PREFIX}" NO_DEFAULT_PATH)
