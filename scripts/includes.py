"""Checks the C++ includes: that they point down the layers, and that none is missing.

The precompiled header lets a file use what it never includes, and compiling each file without it
is slow. So this looks for the names that those headers declare, and requires that
the file's own includes lead to the header.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

# A folder may include its own files, and those of the lines above its own.
LAYERS = [
    "include",
    "runtime",
    "lib/Support",
    "lib/Files lib/Planner lib/Target loader",
    "lib/IR",
    "lib/Builder",
    "lib/Transforms lib/Bufferization lib/Backend lib/Dialect/ONNX lib/Dialect/TA",
    "lib/Dialect/IT lib/Conversion/TOSAToLinalg lib/Conversion/TAToLinalg",
    "lib/Frontend/ONNX lib/Frontend/TOSA lib/Frontend/TA",
    "lib/Frontend/MLIR lib/Conversion/ONNXToLinalg lib/Conversion/TAToIT lib/Conversion/ITToSCF",
    "lib/Conversion/ONNXToTOSA",
    "lib/Graph/IR",
    "lib/Graph/Analysis",
    "lib/Graph/Transforms lib/Graph/Schedule",
    "lib/Kernels",
    "lib/GPU/Shaders",
    "lib/GPU/Schedule",
    "lib/GPU/Kernels",
    "lib/GPU",
    "lib/Driver",
    "tools python java fuzz test examples bench",
]
LEVELS = {folder: level for level, line in enumerate(LAYERS) for folder in line.split()}

# The headers that the precompiled one brings along, each with the uses that need it.
USES = {
    "algorithm": r"std::(ranges::)?(clamp|sort|fill|copy_n|find_if|for_each_n|is_permutation)\b",
    "array": r"std::array\b",
    "bit": r"std::(bit_cast|bit_floor|bit_width|popcount)\b",
    "cmath": r"std::(ceil|floor|isnan|isfinite|lround|sqrt|pow|log2?|exp)\b|\b(INFINITY|M_PI)\b",
    "cstring": r"std::(mem[a-z]+|strerror|strlen)\b",
    "deque": r"std::deque\b",
    "filesystem": r"std::filesystem\b",
    "functional": r"std::function\b",
    "list": r"std::list\b",
    "map": r"std::(multi)?map\b",
    "memory": r"std::(unique_ptr|shared_ptr|make_unique|make_shared)\b",
    "numeric": r"std::(accumulate|iota|lcm|gcd|inner_product)\b",
    "optional": r"std::optional\b",
    "set": r"std::set\b",
    "span": r"std::span\b",
    "sstream": r"std::[io]?stringstream\b",
    "string": r"std::string\b",
    "variant": r"std::variant\b",
    "vector": r"std::vector\b",
    "llvm/ADT/DenseMap.h": r"\b(Small)?DenseMap<",
    "llvm/ADT/DenseSet.h": r"\b(Small)?DenseSet<",
    "llvm/ADT/MapVector.h": r"\bMapVector<",
    "llvm/ADT/STLExtras.h": r"llvm::(zip|enumerate|any_of|all_of|is_contained|sort|stable_sort)\b",
    "llvm/ADT/Sequence.h": r"llvm::seq(_inclusive)?\b",
    "llvm/ADT/SetVector.h": r"\bSetVector<",
    "llvm/ADT/SmallBitVector.h": r"\bSmallBitVector\b",
    "llvm/ADT/SmallPtrSet.h": r"\bSmallPtrSet<",
    "llvm/ADT/SmallVector.h": r"\bSmallVector<",
    "llvm/ADT/SmallVectorExtras.h": r"llvm::(map|filter)_to_vector\b",
    "llvm/ADT/StringExtras.h": r"llvm::(join|split|isDigit|isAlnum|isAlpha|utohexstr|toString)\b",
    "llvm/ADT/StringMap.h": r"\bStringMap<",
    "llvm/ADT/StringSet.h": r"\bStringSet<",
    "llvm/ADT/StringSwitch.h": r"\bStringSwitch<",
    "llvm/ADT/TypeSwitch.h": r"\bTypeSwitch<",
    "llvm/Support/FormatVariadic.h": r"llvm::formatv\b",
    "mlir/Dialect/Arith/IR/Arith.h": r"\barith::",
    "mlir/Dialect/ControlFlow/IR/ControlFlow.h": r"\bcf::ControlFlowDialect",
    "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h": r"\bcf::\w+Op\b",
    "mlir/Dialect/Func/IR/FuncOps.h": r"\bfunc::",
    "mlir/Dialect/LLVMIR/LLVMDialect.h": r"\bLLVM::",
    "mlir/Dialect/Linalg/IR/Linalg.h": r"\blinalg::",
    "mlir/Dialect/Math/IR/Math.h": r"\bmath::",
    "mlir/Dialect/MemRef/IR/MemRef.h": r"\bmemref::",
    "mlir/Dialect/SCF/IR/SCF.h": r"\bscf::",
    "mlir/Dialect/Tensor/IR/Tensor.h": r"\btensor::",
    "mlir/Dialect/Tosa/IR/TosaOps.h": r"\btosa::(\w+(Op|Attr|Type|Dialect)|shapeType)\b",
    "mlir/Dialect/Utils/StaticValueUtils.h": r"\b(getConstantIntValue|isZeroInteger)\(",
    "mlir/Dialect/Vector/IR/VectorOps.h": r"\bvector::",
    "mlir/IR/AsmState.h": r"\b(Unmanaged|Heap)?AsmResourceBlob\b|\bParserConfig\b",
    "mlir/IR/Builders.h": r"\b(Op)?Builder\b",
    "mlir/IR/BuiltinOps.h": r"\bModuleOp\b",
    "mlir/IR/BuiltinTypes.h": r"\b(RankedTensor|MemRef|Index|Integer|Vector)Type\b",
    "mlir/IR/DialectImplementation.h": r"\bDialectAsm(Parser|Printer)\b|Attrs\.cpp\.inc",
    "mlir/IR/DialectResourceBlobManager.h": r"\bDenseResourceElementsAttr\b",
    "mlir/IR/Dominance.h": r"\bDominanceInfo\b",
    "mlir/IR/IRMapping.h": r"\bIRMapping\b",
    "mlir/IR/Matchers.h": r"\bmatchPattern\(",
    "mlir/IR/PatternMatch.h": r"\b(IRRewriter|PatternRewriter|RewritePatternSet)\b",
    "mlir/IR/TypeUtilities.h": r"\b(getElementTypeOrSelf|verifyCompatibleShape)\b",
    "mlir/IR/Verifier.h": r"mlir::verify\(|return verify\(",
    "mlir/Interfaces/LoopLikeInterface.h": r"\bLoopLikeOpInterface\b",
    "mlir/Interfaces/SideEffectInterfaces.h": r"\b(isOpTriviallyDead|isMemoryEffectFree|isPure)\(",
    "mlir/Pass/Pass.h": r"\b(PassWrapper|OperationPass)<",
    "mlir/Pass/PassManager.h": r"(?<!llvm::)\bPassManager\b",
    "mlir/Transforms/DialectConversion.h": r"\b(ConversionTarget|TypeConverter)\b",
    "mlir/Transforms/GreedyPatternRewriteDriver.h": r"\bapply(Op)?PatternsGreedily\(",
    "mlir/Transforms/Passes.h": r"\b(registerTransformsPasses|createCanonicalizerPass)\(",
    "mlir/Transforms/RegionUtils.h": r"\b(get|visit)UsedValuesDefinedAbove\(",
}

INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.M)
NOT_CODE = re.compile(
    r'//.*|/\*[\s\S]*?\*/|(?<!#include )"(\\.|[^"\\\n])*"|#include .*(?<!inc")$', re.M
)
OWN_ROOTS = [Path("lib"), Path(), Path("include")]


@cache
def system_roots() -> list[Path]:
    llvm = subprocess.check_output(["llvm-config-22", "--includedir"], text=True).strip()
    return [Path(llvm), *sorted(Path("/usr/include/c++").glob("[0-9]*"))[-1:]]


@cache
def includes_of(path: Path) -> list[str]:
    return INCLUDE.findall(path.read_text(errors="replace"))


@cache
def find(name: str) -> Path | None:
    # The standard library includes these only in modes that are off.
    if name.startswith(("debug/", "parallel/", "pstl/")):
        return None
    places = (root / name for root in OWN_ROOTS + system_roots())
    return next((place for place in places if place.is_file()), None)


def reached_from(names: list[str]) -> set[str]:
    reached, pending = set(names), list(names)
    while pending:
        if path := find(pending.pop()):
            pending += set(includes_of(path)) - reached
            reached.update(includes_of(path))
    return reached


def own_headers_of(path: Path) -> list[Path]:
    found = map(find, reached_from(includes_of(path)))
    return [header for header in found if header and not header.is_absolute()]


def layer_of(path: Path) -> str | None:
    return next((str(folder) for folder in path.parents if str(folder) in LEVELS), None)


def wrong_directions(path: Path) -> Iterator[str]:
    own = layer_of(path)
    if own is None:
        yield f"{path}: its folder is not among the layers in scripts/includes.py"
        return
    for name in includes_of(path):
        found = find(name)
        other = layer_of(found) if found and not found.is_absolute() else None
        if other and other != own and LEVELS[other] >= LEVELS[own]:
            yield f'{path}: includes "{name}", but {other} is not below {own}'


def missing_from(path: Path) -> list[str]:
    if path.parts[0] not in ("lib", "tools", "fuzz"):
        return []
    code, reached = NOT_CODE.sub("", path.read_text()), reached_from(includes_of(path))
    used = [name for name, use in USES.items() if name not in reached and re.search(use, code)]
    return [name for name in used if name not in reached_from(sorted(set(used) - {name}))]


def add_includes(path: Path, names: list[str]) -> None:
    """Each goes after the last include of its kind. clang-format then sorts them."""
    text = path.read_text()
    for name in names:
        is_standard = "/" not in name
        line = f"#include <{name}>\n" if is_standard else f'#include "{name}"\n'
        head = text[: text.find("namespace ")]
        kinds = [r"^#include <.*\n" if is_standard else r'^#include ".*\.h"\n']
        kinds += [r'^#include ".*\.h"\n' if is_standard else r"^#define TENON_.*\n", r"^#.*\n"]
        for kind in kinds:
            if earlier := list(re.finditer(kind, head, re.M)):
                is_main = path.suffix == ".cpp" and len(earlier) == 1 and not is_standard
                gap = "\n" * (kind != kinds[0] or is_main)
                text = text[: earlier[-1].end()] + gap + line + text[earlier[-1].end() :]
                break
    path.write_text(text)
    includes_of(path).extend(names)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="add the includes that are missing")
    parser.add_argument("files", nargs="+", type=Path, help="relative to the repository's root")
    options = parser.parse_args()

    problems: list[str] = []
    # A header comes before its users, since what is added to it serves them too.
    for path in sorted(options.files, key=lambda path: len(own_headers_of(path))):
        problems += wrong_directions(path)
        missing = missing_from(path)
        if options.fix and missing:
            add_includes(path, missing)
        else:
            problems += [f"{path}: needs {name}; `make format` adds it" for name in missing]
    for problem in problems:
        print(problem)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
