foreach(name IN ITEMS
    flash_sale nightly_job fenced_write recursive_mutex shared_mutex semaphore acquire_all)
  add_executable(redlock_${name} ${name}.cpp)
  set_target_properties(redlock_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(redlock_${name} PRIVATE ${REDLOCK_OWN_TARGET} redlock_warnings)
endforeach()

add_subdirectory(cli)
