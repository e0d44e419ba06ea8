# cmake -S . -B build -DCMAKE_PREFIX_PATH=<where Tenon is installed>
cmake_minimum_required(VERSION 3.25)
project(TenonExamples CXX)
find_package(Tenon REQUIRED)

add_executable(vector_add VectorAdd.cpp)
add_executable(network Network.cpp)
target_link_libraries(vector_add PRIVATE Tenon::Compiler)
target_link_libraries(network PRIVATE Tenon::Compiler)
