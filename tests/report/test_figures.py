"""Every figure, drawn in a browser as a phone shows it and as it is exported, which holds the wide one."""

import html
import json
import re
from functools import cache
from math import dist

import plotly.graph_objects as go
import pytest
from plotly.offline import get_plotlyjs

from judgementbench.report.canvas import Box, wrapped
from judgementbench.report.page import Contents
from judgementbench.report.row_chart import Remarks
from judgementbench.report.scatter_chart import LabelPlacer
from judgementbench.scoring.findings import QUESTIONS
from judgementbench.scoring.findings import answer_questions as findings
from tests.support.figures import LABEL_FAULTS, LONG, field_of

FIELDS = {
    "4 models": (4,),
    "13 models": (13,),
    "30 models": (30,),
    "long names": (13, LONG, tuple(f"a-scaffold-with-a-long-name-of-its-own-number-{n}" for n in range(8))),
}
DRAW = """async (json) => {
    const figure = JSON.parse(json);
    const root = document.body.appendChild(document.createElement("div"));
    await Plotly.newPlot(root, figure.data, figure.layout, { staticPlot: true });
    const faults = (CHECK)(root);
    root.remove();
    return faults;
}""".replace("CHECK", LABEL_FAULTS)


@cache
def contents_of(field):
    results = field_of(*FIELDS[field])
    return Contents.of(results, findings(results), {})


def words_of(figure):
    """All its labels, without markup or the spaces that wrapping changes."""
    return "".join(
        html.unescape(re.sub("<.*?>", "", each["text"])) for each in figure["layout"]["annotations"]
    ).replace(" ", "")


@pytest.fixture(scope="module")
def faults_in(browser):
    page = browser.new_page()
    page.add_script_tag(content=get_plotlyjs())
    return lambda figure: page.evaluate(DRAW, json.dumps(figure))


@pytest.mark.slow
@pytest.mark.parametrize("field", FIELDS)
def test_no_label_is_cut_off_or_meets_a_line_a_mark_or_another_label(field, faults_in):
    contents = contents_of(field)
    assert len(contents.findings) == len(QUESTIONS)
    found = {
        (chart.name, figure["layout"]["width"]): faults
        for chart in contents.charts
        for figure in (chart.standalone, *chart.by_width[1:])
        if (faults := faults_in(figure))
    }
    assert found == {}


@pytest.mark.slow
def test_that_check_finds_each_kind_of_fault(faults_in):
    def label(text, x):
        return {"text": text, "x": x, "y": 1, "showarrow": False}

    layout = {"width": 600, "height": 200, "template": {}, "margin": {"r": 0}}
    layout["annotations"] = [label("on a mark", 1), label("on a bar", 3), label("one", 5), label("two", 5)]
    layout["annotations"].append(label("off the edge", 8) | {"xanchor": "left", "xshift": -5})
    layout |= {"xaxis": {"range": [0, 8], "visible": False}, "yaxis": {"range": [0, 2], "visible": False}}
    trace = {"x": [1, 3], "y": [1, 0.2], "mode": "markers", "error_y": {"array": [0, 1.5], "width": 0}}
    assert set(faults_in({"data": [trace], "layout": layout})) >= {
        "over a mark: on a mark",
        "crosses a line: on a bar",
        'over "one": two',
        "cut off: off the edge",
    }


@pytest.mark.parametrize("field", FIELDS)
def test_every_mark_has_its_whole_name_in_the_figure_and_a_look_of_its_own(field):
    contents = contents_of(field)
    for finding, chart in contents.findings:
        for figure in chart.by_width:
            words = words_of(figure)
            names = {name for point in finding.points for name in (point.model or point.label, point.scaffold)}
            assert [name for name in names if name.replace(" ", "") not in words] == [], finding.key
    for view in contents.views:
        for figure in view.dots.by_width:
            words = words_of(figure)
            assert all(row.card.label.replace(" ", "") in words for row in view.board.rows)
            assert all(row.entry.scaffold in words for row in view.board.rows)
    (cost,) = (chart for finding, chart in contents.findings if finding.key == "cost")
    for figure in (contents.views[0].dots.by_width[0], cost.by_width[0]):
        looks = {
            (trace["name"].partition(" with ")[2], str(trace.get("text") or trace["marker"]["symbol"]))
            for trace in figure["data"]
        }
        assert len(looks) == len(dict(looks)) == len({look for _, look in looks}) > 2


@pytest.mark.parametrize("field", FIELDS)
def test_a_zero_that_decides_the_reading_is_a_solid_dark_line_within_the_axis(field):
    charts = [chart for finding, chart in contents_of(field).findings if finding.value.reference == 0]
    for chart in (*charts, contents_of(field).views[0].dots):
        for figure in chart.by_width:
            layout = figure["layout"]
            is_across = "tickvals" not in layout["yaxis"]
            low, high = layout["xaxis" if is_across else "yaxis"]["range"]
            solid = {"color": "#1c2330", "width": 1.3, "dash": "solid"}
            (line,) = (shape for shape in layout["shapes"] if shape["line"] == solid)
            start = re.match(r"M(.*?),(.*?)L", line["path"])[1 if is_across else 2]
            assert low < 0 < high
            assert float(start) == pytest.approx(-low / (high - low), abs=1e-4), chart.name


def test_the_lead_figure_has_a_row_for_each_model_with_a_mark_for_each_scaffold():
    view = contents_of("4 models").views[0]
    figure = view.dots.by_width[0]
    assert [words_of(figure).count(model) for model in {row.entry.model for row in view.board.rows}] == [1] * 5
    from_the_top = [trace["name"].split(" with ") for trace in sorted(figure["data"], key=lambda trace: trace["y"])]
    assert [scaffold for _, scaffold in from_the_top] == ["plain", "engineered", "engineered-x4"] * 4 + ["plain"]
    assert from_the_top[0][0] == view.board.rows[0].entry.model
    assert all("Cost of one task: $" in trace["hovertext"] for trace in figure["data"] if "sim/" in trace["name"])


def test_the_top_mark_of_each_scaffolds_view_is_the_one_that_its_headline_names():
    views = contents_of("13 models").views[1:]
    assert any(view.board.shown[0] is view.board.outside_preferred for view in views)
    for view in views:
        top = min(view.dots.by_width[0]["data"], key=lambda trace: trace["y"])
        assert top["name"] == f"{view.board.rows[0].entry.model} with {view.board.scaffold}"


def test_plotly_accepts_every_figure():
    for chart in contents_of("long names").charts:
        if not chart.name.startswith(("scaffold-", "tasks-scaffold-")):
            assert go.Figure(chart.standalone).data


def test_a_label_is_beside_its_own_mark_alone_or_has_a_leader_to_it():
    marks = [(100 + 9 * (n % 4), 100 + 11 * (n // 4)) for n in range(12)] + [(250, 200)]
    placer = LabelPlacer(Box(0, 0, 320, 260), marks, [])
    placed = {
        mark: placer.place(14, 14, [mark], reach=300)
        for mark in sorted(marks, key=lambda mark: -placer.crowding([mark]))
    }
    assert placed[250, 200].leader is None
    for mark, placement in placed.items():
        box = placement.box
        if placement.leader:
            assert dist(placement.leader[0], mark) < 6
        else:
            centre = (box.left + box.right) / 2, (box.top + box.bottom) / 2
            assert min(marks, key=lambda other: dist(other, centre)) == mark


def test_wrapping_keeps_every_character_and_keeps_tags_as_text():
    name = "<b>acme/" + "W" * 40 + "-preview</b> & co"
    text = wrapped(name, 120)
    assert text.width <= 120
    assert "<b>" not in "".join(text.lines)
    assert html.unescape("".join(text.lines)).replace(" ", "") == name.replace(" ", "")


def test_a_remark_is_made_once_where_it_holds_for_a_whole_model_or_scaffold():
    remarks = Remarks.of(
        {
            ("a", "plain"): ["simulated"],
            ("a", "examples"): ["shown grades", "simulated"],
            ("b", "plain"): ["90% of items"],
            ("b", "examples"): ["shown grades"],
        }
    )
    assert remarks.by_model == {"a": ["simulated"], "b": ["90% of items with plain"]}
    assert remarks.by_scaffold == {"plain": [], "examples": ["shown grades"]}
