project('app', 'cpp', default_options: ['buildtype=plain'])
add_project_arguments('-std=c++2b', language: 'cpp')
executable('app', 'main.cpp', 'locking.cpp', dependencies: dependency('redlock-base'))
