"""Models that scikit-learn fits and skl2onnx converts."""

import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn import datasets, ensemble, impute, linear_model, naive_bayes, neural_network, preprocessing, svm, tree
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import numpy as np
from programs import faults
from recorded import record

REGRESSORS = [
    linear_model.Ridge(),
    tree.DecisionTreeRegressor(),
    ensemble.RandomForestRegressor(30),
    ensemble.ExtraTreesRegressor(30),
    ensemble.GradientBoostingRegressor(),
    svm.SVR(),
    svm.NuSVR(kernel="poly"),
    svm.LinearSVR(),
    make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), preprocessing.Normalizer(), svm.SVR()),
]
CLASSIFIERS = [
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    tree.DecisionTreeClassifier(),
    ensemble.RandomForestClassifier(31),
    ensemble.GradientBoostingClassifier(n_estimators=20),
    naive_bayes.GaussianNB(),
    neural_network.MLPClassifier(solver="lbfgs"),
    svm.SVC(),
    svm.SVC(kernel="sigmoid", probability=True),
    svm.LinearSVC(),
    make_pipeline(preprocessing.RobustScaler(), preprocessing.Binarizer(), linear_model.LogisticRegression()),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "classes"),
    [(each, 0) for each in REGRESSORS] + [(each, classes) for each in CLASSIFIERS for classes in (2, 4)],
    ids=lambda value: " ".join(str(value).split())[:60],
)
def test_it_runs_natively_and_matches_onnxruntime(estimator, classes, tmp_path):
    np.random.seed(0)
    x, y = datasets.make_classification(700, 12, n_informative=6, n_classes=classes or 7)
    x = np.float32(x)
    fitted = clone(estimator).fit(x[:500], 10 * y[:500] if classes else y[:500] + x[:500, 0])
    record(tmp_path / "case", to_onnx(fitted, x[:1]), [{"X": x[500:]}, {"X": x[:1]}], rtol=1e-4, atol=1e-5)
    assert faults(tmp_path, "--no-fallback") == {}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "encoder",
    [
        preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        preprocessing.OneHotEncoder(drop="first", sparse_output=False),
        preprocessing.OrdinalEncoder(),
        make_pipeline(
            impute.SimpleImputer(missing_values="", strategy="constant", fill_value="none"),
            preprocessing.OneHotEncoder(sparse_output=False),
        ),
    ],
    ids=["one_hot", "dropping", "ordinal", "imputed"],
)
@pytest.mark.parametrize(
    "classifier",
    [ensemble.GradientBoostingClassifier(n_estimators=9), linear_model.LogisticRegression(), naive_bayes.GaussianNB()],
    ids=["boosted", "linear", "bayes"],
)
def test_columns_and_classes_of_strings_run_natively(encoder, classifier, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.choice(np.array(["", "Oslo", "Zürich", "Lima"], object), (300, 3))
    y = np.where(x[:, 0] == x[:, 2], "same", rng.choice(["other", "another"], 300))
    fitted = make_pipeline(clone(encoder), clone(classifier)).fit(x, y)
    model = to_onnx(fitted, initial_types=[("X", StringTensorType([None, 3]))])
    record(tmp_path / "case", model, [{"X": x}, {"X": x[:1]}], rtol=1e-4, atol=1e-5)
    assert faults(tmp_path, "--no-fallback") == {}
