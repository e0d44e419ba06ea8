// Linear models and the preparation of features, from ai.onnx.ml.
#include "Builder/Indexing.h"
#include "Conversion/ONNXToLinalg/Families.h"
#include "Conversion/ONNXToLinalg/Scores.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

Type f32() { return builder().getF32Type(); }

/// An attribute with one value, or one for each feature of `x`.
Tensor perFeature(const Tensor &values, const Tensor &x) {
  Tensor converted = convert(values, x.element());
  requireBroadcast(converted, x.shape());
  return converted;
}

Tensor reals(Node &node, StringRef name) {
  return constantTensor(node.reals(name), f32());
}

Tensor linearScores(Node &node, const Dim &targets) {
  Tensor x = features(node, f32()), weights = reals(node, "coefficients"),
         intercepts = reals(node, "intercepts");
  Tensor scores = matmul(
      x,
      moveAxis(reshape(weights, {targets, floorDiv(weights.count(), targets)}),
               1, 0));
  return intercepts.count() == 0 ? scores
                                 : scores + perFeature(intercepts, scores);
}

Data linearClassifier(Node &node) {
  node.ignore({"multi_class"});
  Tensor labels = classLabels(node, "classlabels_ints");
  Tensor scores = linearScores(node, node.reals("intercepts").empty()
                                         ? labels.count()
                                         : node.reals("intercepts").size());
  if (scores.size(1) == 1 && labels.count() == 2)
    scores = concat({scores * -1, scores}, 1);
  return {bestLabel(scores, labels),
          postTransform(scores, readPostTransform(node))};
}

Tensor linearRegressor(Node &node) {
  return postTransform(linearScores(node, node.positive("targets")),
                       readPostTransform(node));
}

Tensor svmRegressor(Node &node) {
  Tensor x = features(node, f32());
  StringRef kernel =
      node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  SmallVector<double> parameters = node.reals("kernel_params");
  parameters.resize(3);
  double gamma = parameters[0], offset = parameters[1], degree = parameters[2];
  Tensor vectors = reals(node, "support_vectors");
  if (int64_t count = node.integer("n_supports"); count > 0) {
    vectors = reshape(vectors, {count, floorDiv(vectors.count(), count)});
    requireEqual(x.size(1), vectors.size(1),
                 "there are {0} features but the support vectors have {1}");
    Tensor gaps = unsqueeze(x, 1) - vectors;
    x = map(kernel == "RBF" ? squeeze(reduceSum(gaps * gaps, 2), 2)
                            : matmul(x, moveAxis(vectors, 1, 0)),
            [&](Scalar v) {
              return kernel == "RBF"       ? exp(-gamma * v)
                     : kernel == "POLY"    ? pow(gamma * v + offset, degree)
                     : kernel == "SIGMOID" ? tanh(gamma * v + offset)
                                           : v;
            });
  }
  Tensor y = matmul(x, unsqueeze(reals(node, "coefficients"), 1)) +
             onlyElement(reals(node, "rho"));
  if (node.flag("one_class"))
    y = map(y, [](Scalar v) { return select(v > 0, 1.0, -1.0); });
  return postTransform(y, readPostTransform(node));
}

Tensor scaler(Node &node) {
  Tensor x = convert(node.inputOfAtLeast(0, 1), f32());
  return (x - perFeature(reals(node, "offset"), x)) *
         perFeature(reals(node, "scale"), x);
}

Tensor normalizer(Node &node) {
  Tensor x = convert(node.inputOfAtLeast(0, 1), f32()),
         magnitudes = map(x, [](Scalar v) { return abs(v); });
  StringRef kind = node.choice("norm", {"MAX", "L1", "L2"});
  Tensor norm = kind == "MAX"  ? reduceMax(magnitudes, -1)
                : kind == "L1" ? reduceSum(magnitudes, -1)
                               : sqrt(reduceSum(x * x, -1));
  return map(x, norm, [](Scalar v, Scalar size) {
    return select(size == 0, v, v / size);
  });
}

Tensor binarizer(Node &node) {
  double threshold = node.real("threshold", 0);
  return map(node.input(0), [&](Scalar x) {
    return cast(x, builder().getF64Type()) > threshold;
  });
}

Scalar matches(Scalar a, Scalar b) { return a == b || (isNaN(a) && isNaN(b)); }

Tensor imputer(Node &node) {
  Tensor x = node.inputOfAtLeast(0, 1),
         floats = reals(node, "imputed_value_floats"),
         integers = constantTensor(node.integers("imputed_value_int64s"));
  Scalar real = node.real("replaced_value_float", 0),
         whole = node.integer("replaced_value_int64");
  return map(
      x, perFeature(x.isFloat() ? floats : integers, x),
      [&](Scalar value, Scalar other) {
        return select(
            matches(value, (x.isFloat() ? real : whole).withType(value.type())),
            other, value);
      });
}

Tensor arrayFeatureExtractor(Node &node) {
  Tensor x = node.input(0).rank() == 1 ? unsqueeze(node.input(0), 0)
                                       : node.inputOfAtLeast(0, 2);
  return gather(x, x.rank() - 1,
                checkedIndices(flatten(node.input(1)), x.size(-1)));
}

Tensor featureVectorizer(Node &node) {
  Integers widths = node.integers("inputdimensions");
  if (widths.size() != node.inputCount() || widths.empty())
    fail("inputdimensions needs an entry for each input");
  Tensors parts;
  for (auto [x, width] :
       llvm::zip(node.inputs(), llvm::map_to_vector(widths, asSize))) {
    Tensor rows = x.rank() == 1
                      ? unsqueeze(x, 0)
                      : reshape(x, {x.size(0),
                                    product(ArrayRef(x.shape()).drop_front())});
    Dim kept = min(rows.size(1), width);
    parts.push_back(pad(slice(convert(rows, f32()), 1, 0, kept), {0, 0},
                        {0, width - kept}, 0));
  }
  return concat(parts, 1);
}

/// For each element of `x`, where it last stands among `keys`, or else -1.
Tensor findKeys(const Tensor &x, const Tensor &keys) {
  return accumulate(full(x.shape(), builder().getI64Type(), -1), keys.shape(),
                    {{widen(x), loops(0, x.rank())},
                     {widen(convert(keys, x.element())), {loop(x.rank())}}},
                    [](Scalar found, Operands in, Position at) {
                      return select(matches(in[0], in[1]),
                                    cast(at.back(), found.type()), found);
                    });
}

Tensor labelEncoder(Node &node) {
  auto list = [&](const std::string &name) {
    if (node.has(name + "_tensor"))
      return flatten(node.tensor(name + "_tensor"));
    if (node.has(name + "_strings"))
      return node.labels(node.strings(name + "_strings"));
    return node.has(name + "_floats")
               ? reals(node, name + "_floats")
               : constantTensor(node.integers(name + "_int64s"));
  };
  Tensor keys = list("keys"),
         values = withShape(list("values"), keys.shape(), "the list of values");
  node.ignore({"default_float", "default_int64", "default_string"});
  Tensor fallback =
      node.has("default_tensor") ? reshape(node.tensor("default_tensor"), {1})
      : values.isFloat()
          ? constantTensor({node.real("default_float", -0.0)}, f32())
      : values.element().isInteger()
          ? constantTensor({node.integer("default_int64", -1)})
          : node.labels(node.string("default_string", "_Unused"));
  return gather(concat({convert(fallback, values.element()), values}, 0), 0,
                findKeys(node.input(0), keys) + 1);
}

Tensor oneHotEncoder(Node &node) {
  Tensor categories = constantTensor(node.integers("cats_int64s"));
  Tensor found =
      findKeys(convert(node.input(0), categories.element()), categories);
  if (!node.flag("zeros", true))
    requireAll(
        found, [](Scalar index) { return index >= 0; },
        "a category is not known");
  return compute(
      join<Dim>(found.shape(), categories.count()), f32(),
      {{found, loops(0, found.rank())}},
      [](Operands in, Position at) { return toIndex(in[0]) == at.back(); });
}

Maps zipMap(Node &node) {
  Tensor keys = classLabels(node, "classlabels_int64s"),
         values = features(node, f32());
  return {keys, withShape(values, {values.size(0), keys.count()}, "X")};
}

/// How often each of `grams`, `[count, n]`, occurs in each row of `x`, with up
/// to `skips` items between its own.
Tensor countGrams(const Tensor &x, const Tensor &grams, int64_t n,
                  int64_t skips) {
  Dims searched{x.size(1), min(skips, max(x.size(1) - 1, 0)) + 1};
  return accumulate(
      full({x.size(0), grams.size(0)}, f32(), 0), searched, {},
      [&](Scalar count, Operands, Position at) {
        Scalar last = (x.size(1) - 1).scalar(),
               occurs = at[2] + (at[3] + 1) * (n - 1) <= last;
        for (int64_t item : llvm::seq(n))
          occurs =
              occurs && x.at({at[0], min(at[2] + (at[3] + 1) * item, last)}) ==
                            grams.at({at[1], item});
        return count + cast(occurs, f32());
      });
}

Tensor tfIdfVectorizer(Node &node) {
  Tensor x = features(node, builder().getI64Type()),
         pool = constantTensor(node.integers("pool_int64s"));
  Integers starts = node.integers("ngram_counts"),
           columns = node.integers("ngram_indexes");
  int64_t shortest = node.positive("min_gram_length"),
          longest = node.positive("max_gram_length"),
          skips = node.integer("max_skip_count");
  StringRef mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  starts.push_back(*pool.count().constant());
  if (!llvm::is_sorted(starts) || starts[0] < 0 ||
      starts.size() > kMaxKnownElements || columns.empty() || skips < 0 ||
      *llvm::max_element(columns) > INT32_MAX)
    fail("ngram_counts, ngram_indexes or max_skip_count is out of range");
  Tensors counts{empty({x.size(0), 0}, f32())};
  for (int64_t n = 1; n < std::ssize(starts); ++n) {
    int64_t items = starts[n] - starts[n - 1];
    Tensor grams =
        reshape(slice(pool, 0, starts[n - 1], items), {items / n, n});
    counts.push_back(n < shortest || n > longest
                         ? full({x.size(0), items / n}, f32(), 0)
                         : countGrams(x, grams, n, n == 1 ? 0 : skips));
  }
  Tensor y = full({x.size(0), asSize(*llvm::max_element(columns) + 1)}, f32(),
                  0),
         places = checkedIndices(constantTensor(columns), y.size(1));
  y = scatter(
      y, withShape(concat(counts, 1), {x.size(0), places.count()}, "the pool"),
      [&](Position at) { return Scalars{at[0], toIndex(places.at(at[1]))}; },
      std::plus<>());
  if (mode == "IDF")
    y = map(y, [](Scalar count) { return min(count, 1); });
  if (Tensor weights = reals(node, "weights");
      mode != "TF" && weights.count() != 0)
    y = y * perFeature(weights, y);
  return node.input(0).rank() == 1 ? squeeze(y, 0) : y;
}

} // namespace

Lowerings tabularLowerings() {
  return {
      {"ArrayFeatureExtractor", arrayFeatureExtractor},
      {"Binarizer", binarizer},
      {"FeatureVectorizer", featureVectorizer},
      {"Imputer", imputer},
      {"LabelEncoder", labelEncoder},
      {"LinearClassifier", linearClassifier},
      {"LinearRegressor", linearRegressor},
      {"Normalizer", normalizer},
      {"OneHotEncoder", oneHotEncoder},
      {"SVMRegressor", svmRegressor},
      {"Scaler", scaler},
      {"TfIdfVectorizer", tfIdfVectorizer},
      {"ZipMap", zipMap},
  };
}

} // namespace tenon::onnx
