include "mlir/IR/EnumAttr.td"

class TA_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary, !foldl([]<I32EnumAttrCase>, cases, done, case,
        !listconcat(done, [I32EnumAttrCase<case, !size(done), !tolower(case)>]))> {
  let cppNamespace = "::tenon::ta";
}
def TA_Reduction : TA_Enum<"Reduction", "the add of a semiring",
                           ["Add", "Mul", "Min", "Max", "Any"]>;
def TA_Pairing : TA_Enum<"Pairing", "the mul of a semiring",
    ["Mul", "Add", "Sub", "Min", "Max", "First", "Second", "Pair"]>;
def TA_MaskMethod : TA_Enum<"MaskMethod", "how a mask is applied",
                            ["Auto", "Push", "Pull"]>;
