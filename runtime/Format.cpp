#include "runtime/Format.h"

namespace tenon {
namespace {

using enum LevelKind;

class FormatReader {
public:
  explicit FormatReader(const char *text) : next(text) {}

  /// Takes `word`, in any letter case, if it comes next.
  bool take(const char *word) {
    skipSpaces();
    const char *text = next;
    bool isName = isLetter(*word);
    for (; *word; ++word, ++text)
      if ((isLetter(*text) ? *text | 32 : *text) != *word)
        return false;
    if (isName && isLetter(*text))
      return false;
    next = text;
    return true;
  }

  bool takeNumber(int64_t &number) {
    skipSpaces();
    const char *first = next;
    for (number = 0; *next >= '0' && *next <= '9' && number < 1 << 20; ++next)
      number = number * 10 + (*next - '0');
    return next != first;
  }

  bool atEnd() {
    skipSpaces();
    return !*next;
  }

private:
  static bool isLetter(char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }
  void skipSpaces() {
    while (*next == ' ' || *next == '\t')
      ++next;
  }

  const char *next;
};

constexpr const char *kUnknown =
    "the formats are Dense, CSR, CSC, DCSR, CSF, COO, ModeGeneric, ELL, "
    "BCSR(r, c), and lists of the levels D, CU, CN and S";

const char *readLevels(FormatReader &reader, Format &format) {
  int64_t count = 0;
  uint64_t stored = 0;
  do {
    Format::Level level{Dense, count};
    if (reader.take("cu"))
      level.kind = Compressed;
    else if (reader.take("cn"))
      level.kind = Repeating;
    else if (reader.take("s"))
      level.kind = Singleton;
    else if (!reader.take("d"))
      return kUnknown;
    if (reader.take(":") && !reader.takeNumber(level.dimension))
      return "a dimension's number must follow ':'";
    if (count == format.rank)
      return "it has more levels than the tensor has dimensions";
    if (level.dimension >= format.rank || stored >> level.dimension & 1)
      return "each dimension must be stored once";
    LevelKind above = count ? format.levels[count - 1].kind : Dense;
    if (level.kind == Singleton && above != Repeating && above != Singleton)
      return "an S level must follow a CN or an S level";
    stored |= uint64_t(1) << level.dimension;
    format.levels[count++] = level;
  } while (reader.take(","));
  if (count < format.rank)
    return "it has fewer levels than the tensor has dimensions";
  return nullptr;
}

const char *readFormat(FormatReader &reader, Format &format) {
  auto set = [&](LevelKind first, LevelKind rest) {
    for (int64_t level = 0; level < format.rank; ++level)
      format.levels[level].kind = level ? rest : first;
    return format.rank ? nullptr : "a scalar can only be Dense";
  };
  auto setMatrix = [&](LevelKind second) {
    set(Dense, second);
    return format.rank == 2 ? nullptr : "it is for tensors of 2 dimensions";
  };
  if (reader.take("dense"))
    return nullptr;
  if (reader.take("dcsr") || reader.take("csf"))
    return set(Compressed, Compressed);
  if (reader.take("coo"))
    return set(Repeating, Singleton);
  if (reader.take("csr"))
    return setMatrix(Compressed);
  if (reader.take("ell"))
    return setMatrix(Slots);
  if (reader.take("csc")) {
    format.levels[0].dimension = 1;
    format.levels[1].dimension = 0;
    return setMatrix(Compressed);
  }
  if (reader.take("modegeneric")) {
    set(Repeating, Singleton);
    format.levels[2].kind = Dense;
    return format.rank == 3 ? nullptr : "it is for tensors of 3 dimensions";
  }
  if (!reader.take("bcsr"))
    return readLevels(reader, format);
  auto takeSide = [&](int64_t &side) {
    return reader.takeNumber(side) && side >= 1 && side <= 1024;
  };
  if (!reader.take("(") || !takeSide(format.blockRows) || !reader.take(",") ||
      !takeSide(format.blockColumns) || !reader.take(")"))
    return "BCSR needs a block's rows and columns, from 1 to 1024, as in "
           "BCSR(2, 2)";
  return setMatrix(Blocks);
}

} // namespace

Format Format::dense(int64_t rank) {
  Format format{rank};
  for (int64_t level = 0; level < rank; ++level)
    format.levels[level].dimension = level;
  return format;
}

const char *Format::parse(const char *text, int64_t rank, Format &format) {
  if (rank > kMaxLevels)
    return "a tensor may have 32 dimensions at most";
  format = dense(rank);
  FormatReader reader(text);
  bool braced = reader.take("{");
  if (const char *refusal = readFormat(reader, format))
    return refusal;
  if ((braced && !reader.take("}")) || !reader.atEnd())
    return kUnknown;
  if (format.isDense())
    format = dense(rank);
  return nullptr;
}

int64_t Format::sparseDepth() const {
  int64_t depth = rank;
  while (depth && levels[depth - 1].kind == Dense)
    --depth;
  return depth;
}

bool Format::isAppendable() const {
  for (const Level &level : *this)
    if (level.kind == Slots || level.kind == Blocks)
      return false;
  return true;
}

bool Format::isExact() const {
  return sparseDepth() == rank && blockRows * blockColumns == 1;
}

int Format::arrayCount() const {
  int count = 2;
  for (const Level &level : *this)
    count += level.hasPositions() + level.hasCoordinates();
  return count;
}

bool Format::operator==(const Format &other) const {
  bool same = rank == other.rank && blockRows == other.blockRows &&
              blockColumns == other.blockColumns;
  for (int64_t level = 0; same && level < rank; ++level)
    same = levels[level].kind == other.levels[level].kind &&
           levels[level].dimension == other.levels[level].dimension;
  return same;
}

} // namespace tenon
