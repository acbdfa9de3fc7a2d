"""Forms that exporters really write, and corners of the specifications. `wild_files.py OUT` writes them as folders.

Outputs are worked out by hand. Where ONNX's text leaves room, or forbids a file that ONNX Runtime runs, they are what
users get from ONNX Runtime. A row of Attention with no key is 0 by the erratum onnx/onnx#8068.
"""

import sys
from pathlib import Path
from typing import Any

import onnx

import numpy as np
from case_writer import Case

NAN, INF = float("nan"), float("inf")
FLOAT_MAX = np.finfo(np.float32).max

TF_RESIZE = """(float[1,1,1,4] x, int64[4] sizes) => (float[1,1,1,n] y) {{
  y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn", {}>(x, "", "", sizes) }}"""
UNPOOL = """(float[{0}] x) => (float[{0}] y) {{
  peaks, places = MaxPool<{1}>(x)  size = Shape(x)  y = MaxUnpool<{1}>(peaks, places, size) }}"""

# Queries of zeros make attention the mean of the values that a position sees.
HEADS = "num_heads = 1, kv_num_heads = 1"
PROMPT = "(float[1,3,8] q, float[1,3,8] k, float[1,3,8] v, int32[1] last, int32 total)"
STEP = """float[1,1,8] q, float[1,1,8] k, float[1,1,8] v, float[1,1,{0},8] pk, float[1,1,{0},8] pv,
  int32[1] last, int32 total"""

# A decoder of four words that always follows word w by w + 1.
NEXT_WORD = ", ".join(str(9.0 * (word == (last + 1) % 4)) for last in range(4) for word in range(4))
SEARCH = """(int32[1,1] {prompt}, int32[1] longest) => (int32[?,?] y) {{
  y = com.microsoft.GreedySearch({prompt}, longest) <eos_token_id = 0, pad_token_id = 0, model_type = 0,
    decoder = step (int32[b,s] input_ids, int32[b,s] position_ids, int32[b,t] attention_mask, float[2,b,1,p,1] past_0)
        => (float[b,s,4] logits, float[2,b,1,t,1] present_0)
        <float[4,4] table = {{{table}}}, int64[3] axes = {{0, 2, 4}}> {{
      {logits}
      real = Cast<to = 1>(input_ids)  key = Unsqueeze(real, axes)  pair = Concat<axis = 0>(key, key)
      present_0 = Concat<axis = 3>(past_0, pair) }}> }}"""
LOOK_UP = "logits = Gather(table, input_ids)"
LOOK_UP_AND_LOSE_SIZES = "found = Gather(table, input_ids)  size = Shape(found)  logits = Reshape(found, size)"


def rows(*numbers: float) -> Any:
    """One position of 8 equal channels for each number."""
    return np.repeat(np.array(numbers, float)[None, :, None], 8, axis=2)


def cache(*numbers: float) -> Any:
    return rows(*numbers)[None]


def import_only_the_default_domain(model: onnx.ModelProto) -> None:
    del model.opset_import[1:]


def search(name: str, prompt: str, logits: str) -> Case:
    return Case(
        name, SEARCH.format(prompt=prompt, table=NEXT_WORD, logits=logits), [[[1]], [3]], [[[1, 2, 3]]], opset=17
    )


NATIVE = [
    Case(
        "batch_norm_of_a_vector_has_one_channel",
        """(float[n] x, float[c] g, float[c] b, float[c] m, float[c] v) => (float[n] y) {
  y = BatchNormalization<epsilon = 0.0>(x, g, b, m, v) }""",
        [[1, 3, 5, 7], [4], [1], [3], [4]],
        [[-3, 1, 5, 9]],
    ),
    Case(
        "cast_to_four_bits_rounds_to_even",
        """(float[5] x) => (float[5] y) {
  small = Cast<to = 22>(x)  y = Cast<to = 1>(small) }""",
        [[0.5, 1.5, 2.5, 2.7, -2.7]],
        [[0, 2, 2, 3, -3]],
    ),
    Case(
        "attention_row_with_no_key_is_zero",
        """(float[1,1,2,2] q, float[1,1,2,2] v, bool[2,2] mask) => (float[1,1,2,2] y) {
  y = Attention(q, q, v, mask) }""",
        [np.ones((1, 1, 2, 2)), [[[[1, 2], [3, 4]]]], [[False, False], [True, True]]],
        [[[[[0, 0], [2, 3]]]]],
        opset=23,
    ),
    Case(
        "image_scaler_of_old_converters",
        """(float[1,2,1,2] x) => (float[1,2,1,2] y) {
  y = ImageScaler<scale = 0.5, bias = [1.0, -1.0]>(x) }""",
        [[[[[2, 4]], [[6, 8]]]]],
        [[[[[2, 3]], [[2, 3]]]]],
        opset=7,
    ),
    Case(
        "layer_norm_allows_unknown_attributes",
        """(float[1,2] x, float[2] g) => (float[1,2] y) {
  y = LayerNormalization<eps = 0.5>(x, g) }""",
        [[[1, 5]], [1, 3]],
        [[[-1, 3]]],
        opset=17,
    ),
    Case(
        "hardmax_of_an_empty_axis",
        "(float[2,n] x) => (float[2,n] y) { y = Hardmax(x) }",
        [np.zeros((2, 0))],
        [np.zeros((2, 0))],
    ),
    Case(
        "cross_entropy_of_bfloat16",
        """(float[2,2] x, int64[2] t) => (float[2] y) {
  h = Cast<to = 16>(x)  loss = SoftmaxCrossEntropyLoss<reduction = "none">(h, t)  y = Cast<to = 1>(loss) }""",
        [[[0, 0], [3, 3]], [0, 1]],
        [[np.log(2)] * 2],
        rtol=1e-2,
    ),
    Case(
        "slice_bounds_that_were_sliced_out",
        """(float[3,2] x, int64[2] rows) => (float[n,a,2] y) <int64[1] one = {1}, int64[1] axis = {0}> {
  trips = Size(rows)  go = Constant<value = bool {1}>()
  y = Loop(trips, go) <body = b (int64[1] i, bool c) => (bool d, float[?,2] row) {
    d = Identity(c)  j = Add(i, one)  from = Slice(rows, i, j)  to = Add(from, one)
    row = Slice(x, from, to, axis) }> }""",
        [[[1, 2], [3, 4], [5, 6]], [2, 0]],
        [[[[5, 6]], [[1, 2]]]],
    ),
    Case(
        "loop_of_no_trips_keeps_declared_sizes",
        """(int64 trips, bool go, float[k] x) => (float[n,2] y) {
  y = Loop(trips, go) <body = b (int64 i, bool c) => (bool d, float[2] pair) {
    d = Identity(c)  span = Constant<value_ints = [2]>()  from = Mul(i, span)  to = Add(from, span)
    pair = Slice(x, from, to) }> }""",
        [0, True, [1, 2, 3, 4]],
        [np.zeros((0, 2))],
    ),
    Case(
        "half_variance_does_not_overflow",
        """(float16[1,4] x) => (float16[1,4] y) {
  mean = ReduceMean<axes = [-1]>(x)  centred = Sub(x, mean)  squares = Mul(centred, centred)
  variance = ReduceMean<axes = [-1]>(squares)  spread = Sqrt(variance)  y = Div(centred, spread) }""",
        [[[-400, 400, -400, 400]]],
        [[[-1, 1, -1, 1]]],
        opset=14,
    ),
    Case(
        "range_counts_in_double",
        "(float a, float b, float step) => (float[n] y) { y = Range(a, b, step) }",
        [0, 0.3, 0.1],
        [[0, 0.1, 0.2, 0.3]],
    ),
    Case(
        "domain_with_no_opset_import",
        "(float[3] x) => (float[3] y) { y = com.microsoft.Gelu(x) }",
        [[0, 1, 10]],
        [[0, 0.8413447, 10]],
        edit=import_only_the_default_domain,
    ),
    Case(
        "tf_half_pixel_after_opset_12",
        TF_RESIZE.format('nearest_mode = "floor"'),
        [[[[[1, 2, 3, 4]]]], [1, 1, 1, 3]],
        [[[[[1, 3, 4]]]]],
        opset=13,
    ),
    Case(
        "concat_ignores_an_empty_input",
        "(float[a,b] x, float[c,d] z) => (float[e,f] y) { y = Concat<axis = 0>(x, z) }",
        [np.zeros((0, 0)), [[1, 2, 3]]],
        [[[1, 2, 3]]],
    ),
    Case(
        "spatial_zero_with_values_by_channel",
        """(float[1,2,1,2] x, float[2] g, float[2] b) => (float[1,2,1,2] y) <float[2] m = {0, 0}, float[2] v = {1, 1}> {
  y = BatchNormalization<spatial = 0, epsilon = 0.0>(x, g, b, m, v) }""",
        [np.ones((1, 2, 1, 2)), [2, 3], [0, 10]],
        [[[[[2, 2]], [[13, 13]]]]],
        opset=7,
    ),
    Case(
        "group_attention_that_is_not_causal",
        f"""{PROMPT} => (float[1,3,8] y, float[1,1,3,8] ks, float[1,1,3,8] vs) {{
  y, ks, vs = com.microsoft.GroupQueryAttention<{HEADS}, causal = 0>(q, k, v, "", "", last, total) }}""",
        [rows(0, 0, 0), rows(1, 1, 1), rows(3, 6, 9), [2], 3],
        [rows(6, 6, 6), cache(1, 1, 1), cache(3, 6, 9)],
    ),
    Case(
        "group_attention_with_a_cache_of_one_window",
        f"""({STEP.format(2)})
  => (float[1,1,8] y, float[1,1,n,8] ks, float[1,1,n,8] vs) {{
  y, ks, vs = com.microsoft.GroupQueryAttention<{HEADS}, local_window_size = 2, sliding_window_cache = 1>(
    q, k, v, pk, pv, last, total) }}""",
        [rows(0), rows(3), rows(30), cache(1, 2), cache(10, 20), [2], 3],
        [rows(25), cache(2, 3), cache(20, 30)],
    ),
    # skl2onnx writes a leaf's number once for each class, and means the first.
    Case(
        "tree_leaf_that_repeats_its_only_target",
        """(float[2,1] x) => (float[2,1] leaf) {
  leaf = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1,
    nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0], nodes_values = [0.0, 0.0, 0.0],
    nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],
    target_treeids = [0, 0, 0, 0, 0, 0], target_nodeids = [1, 1, 1, 2, 2, 2], target_ids = [0, 0, 0, 0, 0, 0],
    target_weights = [1.0, 1.0, 1.0, 2.0, 2.0, 2.0]>(x) }""",
        [[[-1], [1]]],
        [[[1], [2]]],
        ml_opset=3,
    ),
    Case(
        "max_unpool_undoes_a_pool_of_odd_size",
        UNPOOL.format("1,1,3,3", "kernel_shape = [2, 2], strides = [2, 2]"),
        [[[[[1, 2, 3], [9, 4, 5], [6, 7, 8]]]]],
        [[[[[0, 0, 0], [9, 0, 0], [0, 0, 0]]]]],
    ),
    Case(
        "max_unpool_undoes_a_padded_pool",
        UNPOOL.format("1,1,4", "kernel_shape = [3], strides = [2], pads = [1, 1]"),
        [[[[5, 1, 2, 7]]]],
        [[[[5, 0, 0, 7]]]],
    ),
    Case(
        "ceil_mode_with_an_empty_auto_pad",
        """(float[1,1,4] x) => (float[1,1,n] y) {
  y = MaxPool<auto_pad = "", ceil_mode = 1, kernel_shape = [3], strides = [2]>(x) }""",
        [[[[1, 2, 3, 4]]]],
        [[[[3, 4]]]],
    ),
    Case(
        "clip_of_opset_6_bounds_infinity",
        "(float[2] x) => (float[2] y) { y = Clip<min = 0.0>(x) }",
        [[INF, -1]],
        [[FLOAT_MAX, 0]],
        opset=9,
    ),
    Case(
        "group_attention_with_a_bias_and_room_in_its_cache",
        f"""({STEP.format(4)}, float[1,1,1,2] bias)
  => (float[1,1,8] y, float[1,1,4,8] ks, float[1,1,4,8] vs) {{
  y, ks, vs = com.microsoft.GroupQueryAttention<{HEADS}>(q, k, v, pk, pv, last, total, "", "", "", bias) }}""",
        [rows(0), rows(2), rows(20), cache(1, 0, 0, 0), cache(10, 0, 0, 0), [1], 2, [[[[0, np.log(3)]]]]],
        [rows(17.5), cache(1, 2, 0, 0), cache(10, 20, 0, 0)],
    ),
    Case(
        "resize_of_axis_1_by_scales_from_the_call",
        """(float[1,2,1] x, float[3] scales, float[1,4,1] skip) => (float[1,4,1] y) {
  larger = Resize(x, "", scales)  y = Add(larger, skip) }""",
        [[[[1], [2]]], [1, 2, 1], np.full((1, 4, 1), 10)],
        [[[[11], [11], [12], [12]]]],
    ),
    Case(
        "conv_transpose_with_an_empty_auto_pad",
        """(float[1,1,2] x, float[1,1,2] w) => (float[1,1,3] y) {
  y = ConvTranspose<auto_pad = "">(x, w) }""",
        [[[[1, 2]]], [[[1, 10]]]],
        [[[[1, 12, 20]]]],
    ),
    Case(
        "attention_mask_of_lengths_and_offsets",
        """(float[1,3,8] q, float[1,3,8] k, float[1,3,8] v, int32[5] mask)
  => (float[1,3,8] y) { y = com.microsoft.MultiHeadAttention<num_heads = 1>(q, k, v, "", mask) }""",
        [rows(0, 0, 0), rows(1, 1, 1), rows(2, 4, 9), [2, 0, 3, 0, 3]],
        [rows(3, 3, 3)],
    ),
    Case(
        "batch_norm_of_a_vector_in_training",
        """(float[n] x, float[c] g, float[c] b, float[c] m, float[c] v)
  => (float[n] y, float[c] mean, float[c] variance) {
  y, mean, variance = BatchNormalization<epsilon = 0.0, momentum = 0.5, training_mode = 1>(x, g, b, m, v) }""",
        [[1, 5, 1, 5], [3], [1], [1], [2]],
        [[-2, 4, -2, 4], [2], [3]],
    ),
    Case(
        "cast_of_halves_to_two_bits_rounds_to_even",
        """(float16[4] x) => (float[4] y) {
  small = Cast<to = 25>(x)  y = Cast<to = 1>(small) }""",
        [[0.5, 0.75, 1.5, 2.5]],
        [[0, 1, 2, 2]],
        opset=25,
    ),
    Case(
        "attention_row_of_minus_infinities_is_zero",
        """(float16[1,1,2,2] q, float16[1,1,2,2] v, float16[2,2] mask) => (float16[1,1,2,2] y) {
  y = Attention<is_causal = 1>(q, q, v, mask) }""",
        [np.ones((1, 1, 2, 2)), [[[[1, 2], [3, 4]]]], [[-INF, 0], [0, 0]]],
        [[[[[0, 0], [2, 3]]]]],
        opset=23,
    ),
    Case(
        "attention_to_an_empty_sequence_is_zero",
        """(float[2,1,2,2] q, float[2,1,2,2] v, int64[2] lengths) => (float[2,1,2,2] y) {
  y = Attention(q, q, v, "", "", "", lengths) }""",
        [np.ones((2, 1, 2, 2)), np.ones((2, 1, 2, 2)), [0, 1]],
        [[np.zeros((1, 2, 2)), np.ones((1, 2, 2))]],
        opset=24,
    ),
    Case(
        "attributes_for_tools_are_passed_over",
        """(float[1] x) => (float[1] y) { y = Neg<__origin = "line 3">(x) }""",
        [[1]],
        [[-1]],
    ),
    Case(
        "scan_of_no_steps_keeps_declared_sizes",
        """(int64[n,1] starts, float[k] x) => (float[n,2] y) <int64[1] span = {2}> {
  y = Scan(starts) <num_scan_inputs = 1, body = b (int64[1] from) => (float[2] pair) {
    to = Add(from, span)  pair = Slice(x, from, to) }> }""",
        [np.zeros((0, 1)), [1, 2, 3]],
        [np.zeros((0, 2))],
    ),
    Case(
        "pads_that_were_sliced_out",
        """(float[1] x, int64[4] all) => (float[2,?] y) <int64[1] two = {2}, int64 trips = {2}> {
  y = Loop(trips, "") <body = b (int64 i, bool c) => (bool d, float[?] row) {
    d = Identity(c)  from = Mul(i, two)  to = Add(from, two)  pads = Slice(all, from, to)  row = Pad(x, pads) }> }""",
        [[7], [1, 0, 0, 1]],
        [[[0, 7], [7, 0]]],
    ),
    Case(
        "tf_half_pixel_that_rounds_up",
        TF_RESIZE.format('nearest_mode = "ceil"'),
        [[[[[1, 2, 3, 4]]]], [1, 1, 1, 3]],
        [[[[[2, 3, 4]]]]],
        opset=13,
    ),
    Case(
        "tf_half_pixel_that_blends",
        TF_RESIZE.format('mode = "linear"'),
        [[[[[1, 2, 3, 4]]]], [1, 1, 1, 2]],
        [[[[[2, 4]]]]],
        opset=13,
    ),
    Case(
        "concat_ignores_an_empty_constant",
        """(float[1,3] x) => (float[1,3] y) <float[0,0] none = {}> { y = Concat<axis = 0>(none, x) }""",
        [[[1, 2, 3]]],
        [[[1, 2, 3]]],
    ),
    Case(
        "ml_domain_with_no_opset_import",
        """(float[1,2] x) => (float[1,2] y) { y = ai.onnx.ml.Binarizer(x) }""",
        [[[-1, 3]]],
        [[[0, 1]]],
        ml_opset=3,
        edit=import_only_the_default_domain,
    ),
    Case(
        "group_attention_with_newer_attributes_that_are_idle",
        f"""{PROMPT} => (float[1,3,8] y, float[1,1,3,8] ks, float[1,1,3,8] vs) {{
  y, ks, vs = com.microsoft.GroupQueryAttention<{HEADS}, k_quant_type = "NONE", qk_norm_epsilon = 0.5>(
    q, k, v, "", "", last, total) }}""",
        [rows(0, 0, 0), rows(1, 1, 1), rows(3, 6, 9), [2], 3],
        [rows(3, 4.5, 6), cache(1, 1, 1), cache(3, 6, 9)],
    ),
    Case(
        "group_attention_that_drops_two_positions_at_once",
        f"""({STEP.format(3)}, float[1,1,1,6] bias)
  => (float[1,1,8] y, float[1,1,3,8] ks, float[1,1,3,8] vs) {{
  y, ks, vs = com.microsoft.GroupQueryAttention<{HEADS}, local_window_size = 2, sliding_window_cache = 1>(
    q, k, v, pk, pv, last, total, "", "", "", bias) }}""",
        [rows(0), rows(6), rows(60), cache(3, 4, 5), cache(30, 40, 50), [5], 6, [[[[9, 9, 9, 9, 0, np.log(3)]]]]],
        [rows(57.5), cache(5, 6, 0), cache(50, 60, 0)],
    ),
]

WITH_FALLBACK = [
    search("search_body_keeps_its_declarations", "prompt", LOOK_UP),
    search("search_body_keeps_a_name_that_the_model_has_too", "input_ids", LOOK_UP),
    search("search_body_keeps_sizes_that_inference_loses", "prompt", LOOK_UP_AND_LOSE_SIZES),
    Case(
        "label_encoder_4_matches_nan_in_the_fallback",
        """(float[3] x) => (string[3] y) {
  y = ai.onnx.ml.LabelEncoder<keys_floats = [nan, 1.0], values_strings = ["missing", "one"],
    default_string = "other">(x) }""",
        [[NAN, 1, 2]],
        [["missing", "one", "other"]],
        ml_opset=4,
    ),
]

if __name__ == "__main__":
    for case in NATIVE + WITH_FALLBACK:
        case.write(Path(sys.argv[1]))
