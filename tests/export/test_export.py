"""Every model, in every export format, agrees with `predict` in that format's own program."""

import io
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest

from grnn_cli.data.encoding import Encoder
from grnn_cli.data.labels import encode_categories
from grnn_cli.data.schema import Schema
from grnn_cli.errors import InputError
from grnn_cli.experiment.tabular.fitting import fit_samples
from grnn_cli.export import c
from grnn_cli.export.duplicate_lookup import find_duplicate_lookup
from grnn_cli.export.formats import FORMATS, load_exporter
from grnn_cli.export.program import Program
from grnn_cli.graph import nodes
from grnn_cli.graph.interpreter import VECTOR_OPERATIONS, evaluate_graph
from grnn_cli.io.loading import read_table
from grnn_cli.models.base import Model
from grnn_cli.models.decisions import DecisionRule, PriorCorrection
from grnn_cli.models.feature_maps import FeatureMap
from grnn_cli.models.mlp.model import MlpModel
from grnn_cli.models.mlp.network import Architecture, Network
from grnn_cli.models.transforms import TransformedModel
from grnn_cli.options.models import GeneticOptions, KernelOptions, MlpOptions
from grnn_cli.options.registry import CLASSIFICATION, MODELS, REGRESSION, create_learner
from grnn_cli.serialization.format import ModelFile, read_model, write_model
from grnn_cli.validation.splits import SplitConstraints
from tests.conftest import ROOT
from tests.export import consumers
from tests.export.consumers import CONSUMERS

FORMAT_1 = ROOT / "tests" / "fixtures" / "format_1"
ODD_NAME = '=cmd|"a" */ /* 100% ??/ 水泥 $x$ \\'
ODD_LABELS = ["=1+1", "*/ a*", 'it\'s "%"', "碎石\\"]
# To save time. Larger models use the same operations, and are checked by the interpreter.
MAX_CONSTANT_COUNTS = {".c": 30_000, ".m": 30_000, ".xlsx": 1800, ".onnx": 30_000}


def make_irregular_table(rows, seed):
    """Heavy tails, gaps, a large offset, categories, a blank level, and labels that are numbers."""
    rng = np.random.default_rng(seed)
    a, b, kind = rng.uniform(-2, 2, rows), rng.normal(size=rows), rng.integers(4, size=rows)
    frame = pd.DataFrame(
        {
            ODD_NAME: np.where(rng.random(rows) < 0.2, np.nan, a).round(2),
            "tail": np.exp(2.5 * b).round(4),
            "kind": np.array(ODD_LABELS)[kind],
            "offset": 1e9 + rng.uniform(0, 9, rows).round(1),
            "cured": rng.choice(["True", "False"], rows),
            "grade": rng.choice(["1.0", "2.5", "high", ""], rows),
        }
    )
    y = np.exp(np.sin(a) + b / 2) + kind + rng.normal(0, 0.05, rows)
    label = np.array(ODD_LABELS)[np.digitize(a + b, [-0.7, 0.7])]
    return frame.assign(y=y, z=1e-3 * (a - b), label=label)


class AllOperationsModel(Model):
    """Uses every graph operation, including those that no model needs."""

    def to_graph(self, x):
        a = nodes.apply("tanh", nodes.take(x, [0, 2, 3, 4]) * 0.3) + np.arange(4) / 7
        b = nodes.concatenate(nodes.reduce_max(a), 0.7, nodes.take(a, [3, 0]) * 2) - 0.2
        positive = nodes.apply("abs", b) + 0.1
        operands = {
            "power": (positive, a),
            "sqrt": (positive,),
            "log": (positive,),
            "where": (nodes.apply("greater", a, b), a, b),
        }
        pairs = ["add", "subtract", "multiply", "divide", "maximum", "minimum", "greater", "equal"]
        operands |= dict.fromkeys(pairs, (a - b, positive))
        names = [name for name in nodes.ELEMENTWISE_FUNCTIONS if name != "missing"]
        parts = [nodes.apply(name, *operands.get(name, (a - b,))) for name in names]
        indices = nodes.apply("greater", b, 0.1) * 2 + 1
        parts += [nodes.take(a, indices), nodes.take(np.array([0.1, 0.5, 0.2, 0.9]), indices)]
        return nodes.concatenate(*(nodes.reduce_sum(part * np.arange(1, 5)) for part in parts))

    def predict(self, x):
        first = nodes.Node("inputs", x.shape[1])
        last = self.to_graph(first)
        return np.array([evaluate_graph(last, {first: row})[last] for row in x])


def add_feature_map(pipeline):
    """A network on a feature map, as the larger ones are, but small."""
    width, columns = len(pipeline.encoder.feature_index), np.tile([0, 2], 9)
    starts = np.linspace(-1.5, 1, len(columns))
    feature_map = FeatureMap(np.zeros(0), columns, starts, starts + 0.4)
    architecture = Architecture((width + len(columns), 4, 3, 1))
    network = Network(
        architecture,
        architecture.initialize_weights(np.random.default_rng(0)),
        np.arange(architecture.layer_sizes[0]),
    )
    scaler = pipeline.model.input_transforms[0]
    return replace(pipeline, model=TransformedModel((scaler, feature_map), MlpModel(network)))


def fit_pipelines(frame, targets, names, directory, **settings):
    frame.to_csv(directory / "table.csv", index=False)
    table, classes = read_table(str(directory / "table.csv")), targets == ["label"]
    feature_types = dict(
        zip(table.column_names, ["number", "number", "category"] * 2, strict=False)
    )
    feature_types["cured"] = "category"
    schema = Schema(tuple(table.column_names), True, feature_types, tuple(targets), classes, ())
    settings = {"genetic": GeneticOptions(population=4, generations=1)} | settings
    learners = {name: create_learner(name, **settings) for name in names}
    constraints = SplitConstraints(np.arange(table.row_count) % 60)
    fits = fit_samples(schema.read_labeled_samples(table), constraints, schema, learners, 0)
    return {name: fits.build_pipeline(name) for name in names}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """By name: a pipeline, and rows to try it on."""
    directory = tmp_path_factory.mktemp("models")
    table, new = make_irregular_table(60, 0), make_irregular_table(3, 1)
    new.loc[0, "kind"], new.loc[1, "tail"], new.loc[2, "tail"] = "unseen", np.nan, 1e5
    pd.concat([new, table[:3]]).to_csv(directory / "new.csv", index=False)
    rows, pipelines = read_table(str(directory / "new.csv")), {}

    def add_models(title, frame, targets, names, **settings):
        for name, pipeline in fit_pipelines(frame, targets, names, directory, **settings).items():
            pipelines[f"{title}_{name.replace('-', '_')}"] = pipeline, rows

    for task, target in [(REGRESSION, "y"), (CLASSIFICATION, "label")]:
        names = [name for name, entry in MODELS.items() if task in entry.tasks]
        add_models(target, table, [target], names, backprop=MlpOptions(hidden="4", epochs=20))
    line, deep = (
        KernelOptions(degree="1", widths="full"),
        MlpOptions("3,3", "sigmoid", epochs=9, ensemble=2),
    )
    add_models("two", table, ["y", "z"], ["grnn", "gp", "bp", "trees"], kernel=line, backprop=deep)
    add_models("line", table, ["label"], ["pnn"], kernel=KernelOptions(degree="1"))
    add_models("plain", table, ["y"], ["grnn"], kernel=KernelOptions(degree="0"))
    add_models("deep", table, ["label"], ["bp"], backprop=MlpOptions("5,4", "relu", epochs=9))
    add_models(
        "repeated",
        pd.concat([table, table[:20]]),
        ["y"],
        ["grnn"],
        kernel=KernelOptions(degree="0"),
    )
    for path in sorted(FORMAT_1.glob("*.model")):
        if not path.stem.startswith("forecast"):
            old = read_model(str(path)).predictor, read_table(str(FORMAT_1 / "table.csv"))
            pipelines[f"old_{path.stem.replace('-', '_')}"] = old
    pnn = pipelines["label_pnn"][0]
    even = TransformedModel((), pnn.model, (PriorCorrection(np.array([3.0, 1, 2])),))
    pipelines["feature_map"] = add_feature_map(pipelines["y_linear"][0]), rows
    pipelines["reweighted"] = replace(pnn, model=even, decision=DecisionRule(1, 0.2)), rows
    linear, every = pipelines["y_linear"][0], AllOperationsModel()
    names = tuple(map(str, range(every.predict(np.ones((1, 9))).shape[1])))
    pipelines["every"] = (
        replace(linear, model=every, schema=replace(linear.schema, targets=names)),
        rows,
    )
    return pipelines


def build_case(pipeline, table, file, rows=6):
    samples = pipeline.schema.read_samples(table, pipeline.encoder.feature_names).take(
        np.arange(rows)
    )
    numbers, cells = [], []
    for item in pipeline.encoder.features:
        column = samples.features[item.name]
        if item.categories:
            numbers.append(
                np.where(column == "", np.nan, encode_categories(column, item.categories))
            )
            typed = {"1.0": 1, "2.5": 2.5, "True": True, "False": False, "": None}
            cells.append([typed.get(label, label) for label in column])
        else:
            numbers.append(column.to_numpy())
            cells.append([None if np.isnan(value) else value for value in column])
    expected = pipeline.predict(samples, "rows").mean
    return consumers.ExportCase(
        file, np.column_stack(numbers), list(zip(*cells, strict=True)), expected
    )


def assert_agree(actual, case, pipeline):
    ranges = 1.0 if pipeline.labels else np.ptp(case.expected, axis=0)
    tolerance = 1e-4 * ranges + 1e-12 * abs(case.expected)
    assert (abs(actual - case.expected) <= tolerance).all(), (case.file, actual, case.expected)


def list_operations(pipelines):
    return {
        s.operation
        for each in pipelines
        for s in nodes.sort_topologically(Program.from_pipeline(each, "").outputs)
    }


def count_constants(program):
    return sum(step.values.size for step in nodes.sort_topologically(program.outputs))


def test_graph_matches_predict_for_every_model(models, tmp_path):
    for name, (pipeline, table) in models.items():
        program, case = (
            Program.from_pipeline(pipeline, name),
            build_case(pipeline, table, tmp_path / name),
        )
        assert_agree(np.array([program.predict(row) for row in case.numbers]), case, pipeline)


@pytest.mark.parametrize("suffix", CONSUMERS)
def test_exports_agree_with_predict_in_their_consumers(models, tmp_path, suffix):
    consume, installed = CONSUMERS[suffix]
    if not installed:
        pytest.skip(f"nothing here runs {suffix}")
    cases = {}
    for name, (pipeline, table) in models.items():
        program = Program.from_pipeline(pipeline, name)
        if count_constants(program) <= MAX_CONSTANT_COUNTS[suffix] and (name, suffix) != (
            "old_blend",
            ".xlsx",
        ):
            cases[name] = case = build_case(pipeline, table, tmp_path / f"{name}{suffix}")
            case.file.write_bytes(load_exporter(case.file).render(program))
    assert list_operations(models[name][0] for name in cases) >= {
        *nodes.ELEMENTWISE_FUNCTIONS,
        *VECTOR_OPERATIONS,
    }
    for name, actual in zip(cases, consume(list(cases.values()), tmp_path), strict=True):
        assert_agree(actual, cases[name], models[name][0])


def save_pipeline(pipeline, directory):
    with (path := directory / "saved.model").open("wb") as stream:
        write_model(ModelFile(pipeline, {}), stream)
    return path


def parse_tables(text):
    """Each Markdown table's cells, without its header."""
    blocks = [block.splitlines()[2:] for block in text.split("\n\n") if block.startswith("| ")]
    return [np.array([re.split(r"(?<!\\)\|", line)[1:-1] for line in block]) for block in blocks]


def test_markdown_tables_reproduce_network_predictions(cli, tmp_path):
    assert cli("export", FORMAT_1 / "bp.model", tmp_path / "bp.md").code == 0
    text = (tmp_path / "bp.md").read_text("utf-8")
    assert r"h = \tanh\left(W_{1} z + b_{1}\right)" in text
    inputs, hidden, output, target = (t[:, 1:].astype(float) for t in parse_tables(text)[1:-1])
    rows = pd.read_csv(FORMAT_1 / "table.csv")
    z = (pd.get_dummies(rows.drop(columns="y")).to_numpy(float) - inputs[:, 0]) / inputs[:, 1]
    v = np.tanh(z @ hidden[:, :-1].T + hidden[:, -1]) @ output[0, :-1] + output[0, -1]
    expected = pd.read_csv(FORMAT_1 / "bp.expected.csv").prediction
    assert abs(v * target[0, 0] + target[0, 1] - expected).max() < 1e-4 * np.ptp(rows.y)


def test_markdown_supports_all_models_except_trees(models):
    for name, (pipeline, _) in models.items():
        if count_constants(program := Program.from_pipeline(pipeline, name)) > 20_000:
            continue
        try:
            text = load_exporter("a.md").render(program).decode()
        except InputError as error:
            assert "--compact" in str(error)
            assert name.endswith(("trees", "blend", "every"))
            continue
        assert all(table.ndim == 2 for table in parse_tables(text))
        for equation in text.split("$$")[1::2]:
            assert equation.count("{") == equation.count("}")
        assert ("equals some training rows" in text) == bool(find_duplicate_lookup(pipeline.model))
        if name == "y_linear":
            assert re.search(r"\| offset \| 100000000\d\.\d{4}", text)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("model", ["grnn", "bp"])
def test_export_discloses_training_rows(cli, tmp_path, model, suffix):
    if suffix == ".onnx":
        pytest.importorskip("onnx")
    outcome = cli("export", FORMAT_1 / f"{model}.model", file := tmp_path / f"fitted{suffix}")
    content = file.read_bytes()
    if suffix == ".xlsx":
        content = zipfile.ZipFile(file).read("xl/sharedStrings.xml")
    assert ("holds training rows" in outcome.out) == (model == "grnn")
    assert (b"holds training rows" in content) == (model == "grnn")


def test_workbook_shows_its_values_and_keeps_text_as_text(cli, models, tmp_path):
    pipeline = models["reweighted"][0]
    cli("export", save_pipeline(pipeline, tmp_path), file := tmp_path / "a b.xlsx")
    book, program = openpyxl.load_workbook(file), Program.from_pipeline(pipeline, "")
    titles, cells = openpyxl.load_workbook(file, data_only=True).worksheets[0].values
    assert titles[:10] == (*pipeline.encoder.feature_names, *program.output_names, "prediction")
    assert cells[6:9] == pytest.approx(program.predict(program.example))
    assert cells[9] == pipeline.labels[pipeline.decision.predict_classes(np.array([cells[6:9]]))[0]]
    runs = [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    assert all(cell.row == 2 and cell.column > 6 and len(cell.value) < 8192 for cell in runs)


@pytest.mark.parametrize("name", ["y_bp", "old_bp_classes", "two_bp", "feature_map"])
def test_small_model_takes_one_cell_for_each_output(models, name):
    program = Program.from_pipeline(models[name][0], name)
    sheet = openpyxl.load_workbook(io.BytesIO(load_exporter("a.xlsx").render(program))).worksheets[
        0
    ]
    outputs = program.outputs.size + bool(program.pipeline.labels)
    assert sheet.max_column == program.inputs.size + outputs


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_any_stem_and_any_name_compile(cli, models, tmp_path):
    pipeline, name = models["label_linear"][0], "a\n#error */ \\\n\u202e??/"
    inputs = replace(pipeline.encoder.features[0], name=name), *pipeline.encoder.features[1:]
    schema = replace(
        pipeline.schema, feature_types=pipeline.schema.feature_types | {name: "number"}
    )
    model = save_pipeline(replace(pipeline, encoder=Encoder(inputs), schema=schema), tmp_path)
    functions = {
        "my model-2": "my_model_2",
        "2nd": "model_2nd",
        "exp": "model_exp",
        "模型": "model",
    }
    for stem, function in (functions | {"weights_1": "weights_1"}).items():
        assert cli("export", model, tmp_path / f"{stem}.c", "--json").json["function"] == function
    consumers.run_program(
        "gcc", *consumers.STRICT_FLAGS, "-c", *tmp_path.glob("*.c"), directory=tmp_path
    )


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("standard", ["c99", "gnu17", "gnu2x"])
def test_no_identifier_of_the_c_source_or_its_headers_breaks_a_function_name(
    models, tmp_path, standard
):
    program = Program.from_pipeline(models["repeated_grnn"][0], "model")
    source = c.render(program).decode()
    (tmp_path / "model.c").write_text(source, "utf-8")
    command = ["gcc", f"-std={standard}", "-E", "-dD", "-P", "model.c"]
    expanded = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60)
    stems = {*re.findall(r"\b[A-Za-z]\w*", expanded), "asm", "typeof", "puts", "malloc"}
    code = re.sub(r"//.*", "", source)
    source_stems = stems & set(re.findall(r"\w+", code))
    names = sorted(set(map(c.get_function_name, stems)))
    declarations = [f"void {name}(const double *, double *);" for name in names]
    includes = re.findall(r"#include.*", source)
    (tmp_path / "names.c").write_text("\n".join([*includes, *declarations, ""]))
    # Numbered names, such as rows_1, behave alike, so each kind of step is compiled once.
    small = Program.from_pipeline(models["y_linear"][0], "")
    sources = ["names.c"]
    for index, stem in enumerate(
        sorted(source_stems - {s for s in source_stems if s[-1].isdigit()})
    ):
        sources.append(f"own_{index}.c")
        content = c.render(replace(small, stem=c.get_function_name(stem)))
        (tmp_path / sources[-1]).write_bytes(content)
    flags = [f"-std={standard}", "-Wall", "-Werror", "-fsyntax-only"]
    consumers.run_program("gcc", *flags, *sources, directory=tmp_path)
    assert {"inputs", "outputs"} <= source_stems
    unchanged_stems = ["strength", "model", "inputs", "MY_NET", "total", "iris", "cost", "system"]
    assert list(map(c.get_function_name, unchanged_stems)) == unchanged_stems


def test_onnx_graph_has_no_unsigned_arithmetic(models):
    """onnxruntime before 1.21 has no Add or Mul of uint64."""
    onnx = pytest.importorskip("onnx")
    content = load_exporter("a.onnx").render(
        Program.from_pipeline(models["repeated_grnn"][0], "model")
    )
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(content)).graph
    unsigned = {
        value.name
        for value in graph.value_info
        if value.type.tensor_type.elem_type == onnx.TensorProto.UINT64
    }
    operators = {node.op_type for node in graph.node if unsigned.intersection(node.input)}
    assert operators == {"BitShift", "Cast"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("forecast.model out.c", "forecasts a series"),
        ("blend.model out.xlsx", "--compact DATA"),
        ("bp.model out.txt", ".md, .xlsx, .m, .c, .onnx"),
        ("bp.model my-net.m", "such as my_model.m"),
        ("bp.model tanh.m", "name is a keyword"),
        ("bp.model nowhere/out.c", "directory does not exist"),
        ("bp.model out.c --delimiter ;", "without --compact"),
        ("table.csv out.c", "not a grnn-cli model"),
    ],
)
def test_export_errors_name_the_cause_and_write_nothing(cli, tmp_path, arguments, message):
    model, file, *flags = arguments.split()
    outcome = cli("export", FORMAT_1 / model, tmp_path / file, *flags)
    assert outcome.code == 2 and message in outcome.err
    assert not list(tmp_path.iterdir())


def test_onnx_names_its_extra(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "grnn_cli.export.onnx", raising=False)
    assert "[onnx] extra" in cli("export", FORMAT_1 / "bp.model", tmp_path / "a.onnx").err


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("model", ["grnn", "pnn"])
def test_compact_network_reports_its_true_error(cli, tmp_path, model):
    source, file, data = FORMAT_1 / f"{model}.model", tmp_path / "small.c", FORMAT_1 / "table.csv"
    document = cli("export", source, file, "--compact", data, "--json").json
    case = build_case(read_model(str(source)).predictor, read_table(str(data)), file, 40)
    (actual,) = consumers.run_c([case], tmp_path)
    gaps = document["compact"]["gaps"][: actual.shape[1]]
    max_errors = abs(actual - case.expected).max(axis=0)
    assert [gap["largest"] for gap in gaps] == pytest.approx(max_errors, abs=1e-4)
    assert document["compact"]["gaps"][-1]["share"] < 0.05 and not document["holds_training_rows"]
