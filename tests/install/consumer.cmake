# The CMakeLists.txt of a project that uses an installed kiln.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C)

find_package(kiln 0.1 REQUIRED)

add_executable(with_shared exported.c)
target_link_libraries(with_shared PRIVATE kiln::kiln)

add_executable(with_static exported.c)
target_link_libraries(with_static PRIVATE kiln::static)
