# Turns a list of symbols into the assembly and version script of a stub library.
# A line of SYMBOLS is: version on x86-64, version on AArch64, names.

file(STRINGS ${SYMBOLS} lines REGEX "^[0-9]")
set(assembly ".text\n")
foreach(line ${lines})
  separate_arguments(names UNIX_COMMAND "${line}")
  list(POP_FRONT names version_x86_64 version_aarch64)
  set(version ${version_${ARCH}})
  list(APPEND versions ${version})
  foreach(name ${names})
    string(APPEND assembly ".globl ${name}\n.type ${name},%function\n${name}: ret\n")
    string(APPEND names_${version} " ${name};")
  endforeach()
endforeach()

list(REMOVE_DUPLICATES versions)
foreach(version ${versions})
  string(APPEND script "GLIBC_${version} {${names_${version}} };\n")
endforeach()
file(WRITE ${STUB}.s "${assembly}")
file(WRITE ${STUB}.map "${script}")
