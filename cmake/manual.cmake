# Has the command print its manual page and completion scripts, into share/ of the build tree.
function(print_to file)
  get_filename_component(folder share/${file} DIRECTORY)
  add_custom_command(TARGET floeberg POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND floeberg ${ARGN} > share/${file}
    BYPRODUCTS share/${file})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  print_to(man/man1/floeberg.1 man)
  print_to(bash-completion/completions/floeberg completion bash)
  print_to(zsh/site-functions/_floeberg completion zsh)
endif()
