"""A library gives a classifier's scores as a tensor, and its strings as numbers that the header lists."""

from libraries import link

from programs import clew, run

CLASSIFIER = """(string[n,1] city) => (string[n] label, seq(map(string, float)) odds) <int64[2] shape = {-1, 2}> {
  hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["Oslo", "Zürich"]>(city)  x = Reshape(hot, shape)
  label, scores = ai.onnx.ml.TreeEnsembleClassifier<classlabels_strings = ["rain", "sun", "\\"fog\\""],
    nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"],
    nodes_featureids = [1, 0, 0], nodes_values = [0.5, 0.0, 0.0], nodes_truenodeids = [1, 0, 0],
    nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0, 0], class_nodeids = [1, 1, 2], class_ids = [0, 1, 2],
    class_weights = [0.75, 0.25, 1.0]>(x)
  odds = ai.onnx.ml.ZipMap<classlabels_strings = ["rain", "sun", "\\"fog\\""]>(scores) }"""
CALLER = r"""
#include <stdio.h>
#include <string.h>

#include "sky.h"

static int64_t number_of(const char* word) {
  for (int i = 0; i < sky_strings_count; ++i) if (strcmp(sky_strings[i], word) == 0) return i;
  return -1;
}

int main(void) {
  const int64_t cities[] = {number_of("Zürich"), number_of("Lima")};
  const sky_inputs in = {.city = {cities, {2, 1}}};
  sky_outputs out = {0};
  if (sky_run(sky_new(NULL), &in, &out) != CLEW_SUCCESS) return 1;
  for (int row = 0; row < 2; ++row) {
    printf("%s:", sky_strings[out.label.data[row]]);
    for (int i = 0; i < sky_odds_classes_count; ++i) printf(" %s %g", sky_odds_classes[i], out.odds.data[3 * row + i]);
    puts("");
  }
}
"""


def test_the_header_names_the_classes_and_the_strings(model_file, tmp_path):
    clew("compile", model_file(CLASSIFIER), "-o", tmp_path / "sky")
    (tmp_path / "main.c").write_text(CALLER)
    printed = run(link(tmp_path / "main", tmp_path / "main.c", tmp_path / "libsky.a")).stdout
    assert printed.splitlines() == ['"fog": rain 0 sun 0 "fog" 1', 'rain: rain 0.75 sun 0.25 "fog" 0']


def test_classes_that_are_numbers_keep_their_order(model_file, tmp_path):
    graph = "(float[n,{}] x) => (seq(map(int64, float)) y) {{ y = ai.onnx.ml.ZipMap<classlabels_int64s = [9, -4]>(x) }}"
    clew("compile", model_file(graph.format(2)), "-o", tmp_path / "zip")
    assert "int64_t zip_y_classes[] = {\n    9,  // 0\n    -4,  // 1\n};" in (tmp_path / "zip.h").read_text()
    refusal = clew("compile", model_file(graph.format(3)), "-o", tmp_path / "zip", status=1).stderr
    assert "there are 3 scores for 2 classes" in refusal
