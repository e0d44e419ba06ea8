/**
 * Compiles methods over {@link tenon.Tensor}s, and ONNX models, to native code. Start at {@link
 * tenon.Tenon}.
 */
package tenon;
