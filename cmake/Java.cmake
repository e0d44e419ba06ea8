# The JNI library, in build/jni where Maven finds it as a resource.

get_filename_component(jdk ${TENON_JAVAC} REALPATH)
get_filename_component(jdk ${jdk}/../.. ABSOLUTE)
string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})

add_library(tenon-jni MODULE java/native/Native.cpp)
target_include_directories(tenon-jni SYSTEM PRIVATE ${jdk}/include ${jdk}/include/linux)
target_compile_options(tenon-jni PRIVATE -O2 -fvisibility=hidden)
target_link_libraries(tenon-jni PRIVATE TenonHost)
target_link_options(tenon-jni PRIVATE -s -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
set_target_properties(tenon-jni PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/jni/tenon/${architecture})
