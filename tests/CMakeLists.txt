find_package(GTest REQUIRED)
find_package(OpenSSL REQUIRED)

add_subdirectory(support)
foreach(part IN ITEMS suite interop package docs examples cli properties model fuzz torture bench)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
