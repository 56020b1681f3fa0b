"""`harness methods check` names each kind of break, planted in a starter that passes."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.harness.conftest import TOY, ToyOptions

FORWARD = "return self.head(self.body(self.stem(images)))"
HEAD = "        self.head = "
IMPORTS = "import numpy as np\nimport torch\nfrom harness.nn import SemanticNetwork\n"


def forward(*lines):
    return {FORWARD: "\n        ".join(["x = self.head(self.body(self.stem(images)))", *lines])}


def built(line):
    return {HEAD: f"        {line}\n{HEAD}"}


def overriding(signature, body):
    return {
        "(nn.Module)": "(SemanticNetwork)",
        "    def forward": f"    def {signature}:\n        {body}\n\n    def forward",
    }


def loss(body):
    return overriding("loss(self, images, labels)", body)


def check(cli, task, edits):
    cli("methods", "new", "mine", "--task", task)
    code = Path("mine.py").read_text()
    for old, new in edits.items():
        assert old in code
        code = code.replace(old, new, 1)
    Path("mine.py").write_text(IMPORTS + code.replace("width=32", "width=8"))
    return cli("methods", "check", "mine", "--json")


@pytest.mark.parametrize("task", ["semantic", "instance"])
def test_the_starters_pass(cli, task):
    done = check(cli, task, {})
    assert done.code == 0
    assert [each["status"] for each in done.json["checks"]] == ["passed"] * 8
    assert sorted(path.name for path in Path().iterdir()) == ["mine.py", "mine.yaml"]


SEMANTIC = [
    ("building", "mine.py:14: NameError", built("undefined")),
    ("building", "Derive it from torch.nn.Module", {"(nn.Module)": ""}),
    ("building", "no parameter to train", {"padding=1)": "padding=1)\n        self.requires_grad_(False)"}),
    ("building", "cannot be saved", built("self.late = nn.LazyConv2d(3, 1)")),
    ("building", "one seed gives two values", built("self.w = nn.Parameter(torch.tensor(np.random.rand()))")),
    ("building", "'^haed' matches no parameter", {'"batch"': '"param_rules": [{"match": "^haed"}], "batch"'}),
    ("building", "'encoder' has no place", {"RECIPE": "PRETRAINED = {'encoder': 'a/b'}\nRECIPE"}),
    ("building", "yet it trains", {"(nn.Module)": "(SemanticNetwork)", **built("self.frozen = ('stem',)")}),
    ("building", "no such submodule", {"(nn.Module)": "(SemanticNetwork)", **built("self.training_only = ('x',)")}),
    ("loss", "Return one tensor of logits", {"(width, classes, 3": "(width, classes + 1, 3"}),
    ("loss", "gives a tuple", forward("return x, x")),
    ("loss", "mine.py:18: RuntimeError", forward("return x + images")),
    ("loss", "does not own", built("self.more = [nn.Conv2d(classes, classes, 1)]") | forward("return self.more[0](x)")),
    ("loss", "has no gradient", forward("return x.detach()")),
    ("loss", "'mask' is nan", forward("return x.log()")),
    ("loss", "gradient of", forward("return (x * 0).sqrt()")),
    ("loss", "one seed gives two losses", forward("return x * (1 + 99 * np.random.rand() * self.training) ** 9")),
    ("loss", "under bf16 autocast", forward("x.detach().numpy()", "return x")),
    ("loss", "Return a dict", loss("return self(images).mean()")),
    ("loss", "Give a scalar", loss("return {'a': self(images)}")),
    ("loss", "nothing labelled: 'a' is nan", loss("return {'a': self(images).mean() / (labels < 255).sum() * 0}")),
    ("predicting", "two results in evaluation mode", forward("return nn.functional.dropout(x)")),
    ("predicting", "depend on the others in its batch", forward("return x - x.mean(0)")),
    ("predicting", "Return class indices", overriding("predict(self, images, size)", "return self(images)")),
    (
        "profiling",
        "no parameter is counted",
        {"(nn.Module)": "(SemanticNetwork)", **built("self.training_only = ('stem', 'body', 'head')")},
    ),
    ("training", "ZeroDivisionError", forward("1 / (9 - int(self.stem[1].num_batches_tracked))", "return x")),
    (
        "reloading",
        "after saving and loading",
        built("self.mix = torch.randn(classes, 1, 1)") | forward("return x * self.mix"),
    ),
    (
        "batching",
        "in other batches and another order",
        forward("return x.roll(len(x) // 3, 1)"),
    ),
]
INSTANCE = [
    (
        "building",
        "from harness.nn.InstanceNetwork",
        {"(InstanceNetwork)": "(nn.Module)", "RECIPE": "TASK = 'instance'\nRECIPE"},
    ),
    ("loss", "nothing labelled: ", {"            for label,": "            objects.boxes[0]\n            for label,"}),
    ("predicting", "masks of `images.originals`", {"images.sizes, images.originals": "images.sizes, images.sizes"}),
    ("predicting", "Give torch.bool masks", {"torch.stack(masks)": "torch.stack(masks).float()"}),
    ("predicting", "Labels run from 0 to", {"label - 1": "label + 9"}),
    ("predicting", "one finite number", {"(float(score)": "(float('nan')"}),
    ("predicting", "one harness.nn.Detections for each", {"return Detections(": "return dict("}),
]


@pytest.mark.parametrize(
    ("task", "where", "message", "edits"),
    [("semantic", *each) for each in SEMANTIC] + [("instance", *each) for each in INSTANCE],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_planted_break_is_named(cli, task, where, message, edits):
    done = check(cli, task, edits)
    assert (done.code, done.json["passed"]) == (1, False), done.out
    first = next(each for each in done.json["checks"] if each["status"] == "failed")
    assert (first["check"], message in first["message"]) == (where, True), first


def test_blank_predictions_prove_nothing_and_it_says_so(cli):
    done = check(cli, "semantic", forward("return x if self.training else x * 0"))
    assert (done.code, [each["status"] for each in done.json["checks"][-2:]]) == (0, ["inconclusive"] * 2)


def test_faults_of_an_installed_description(cli, offered):
    class Clashing(ToyOptions):
        lr: float = 1

    class Local(ToyOptions):
        pass

    for changes, message in [
        ({"options": Clashing()}, "option lr has the name of another setting"),
        ({"options": Local()}, "cannot be sent to another process"),
        ({"quick": {"widht": 2}}, "unknown setting 'widht'"),
    ]:
        offered["toy"] = replace(TOY, **changes)
        done = cli("methods", "check", "toy")
        assert (done.code, message in done.out, done.out.count("skipped")) == (1, True, 7)


def test_a_wrong_flag_is_bad_input_and_not_a_fault_of_the_method(cli, offered):
    assert cli("methods", "check", "toy", "--set", "widht=3").code == 2
