from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import pytest
from PIL import Image

import evaluator
from evaluator.core.errors import InputError
from evaluator.core.wording import printable
from evaluator.report.figures import plots
from evaluator.report.text.phrases import PERCENT, PLAIN
from tests.report.samples import FAMILIES, MODELS, ODD_NAME, recorded


def texts(path):
    return [
        "".join(each.itertext()).strip() for each in ElementTree.parse(path).findall(".//{*}text")
    ]


@pytest.fixture(scope="module")
def saved(study, tmp_path_factory):
    paths = study.report().save_figures(tmp_path_factory.mktemp("figures") / "new" / "folder")
    return {path.name.removeprefix("verdicts-accuracy-"): texts(path) for path in paths}


def test_each_scorer_gets_a_ranking_a_matrix_and_plots_against_what_was_spent(saved):
    assert list(saved) == ["ranking.svg", "differences.svg", "tokens.svg", "cost.svg"]
    assert all("verdicts: accuracy (32 items)" in each for each in saved.values())


def test_scores_and_differences_are_written_with_their_intervals(saved, study):
    report = study.report()
    for entry in report.rankings:
        assert f"{entry['estimate']:.1%}  ({PERCENT.interval(entry)})" in saved["ranking.svg"]
    assert all(
        PERCENT.interval(each) in saved["differences.svg"]
        for each in report.comparisons
        if not each["slice"]
    )


def test_accuracy_against_tokens_has_a_point_for_each_judge_and_family(saved, study):
    tokens, cost = plots.scatters(study.report().sections[0])
    points = {(e["model"], e["variant"]): (e["spent"], e["estimate"]) for e in tokens.points}
    assert len(points) == 12
    assert points["medium", "atomic"] == (400, 21 / 32)
    assert points["medium", "holistic"] == (150, 24 / 32)
    assert set(MODELS + FAMILIES) < set(saved["tokens.svg"])
    assert sorted({round(each["spent"], 6) for each in cost.points}) == [0.2, 0.7]
    assert "Not shown: 3 of unknown cost." in saved["cost.svg"]


def test_odd_names_stay_text_and_an_incomplete_run_is_marked(awkward, tmp_path):
    found = {path.name: texts(path) for path in awkward.report().save_figures(tmp_path)}
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(found)
    assert printable(ODD_NAME) in found["means.svg"]
    assert printable(ODD_NAME) in " ".join(found["say-_x-tokens.svg"])
    assert "step-4000" in "".join(found["say-exact-ranking.svg"])
    assert "100.0%  (undefined)" in found["single-exact-ranking.svg"]
    assert all(any("(incomplete run)" in text for text in each) for each in found.values())


def test_png_is_the_same_whatever_the_users_settings(lab):
    report = recorded(lab, {"$a": ["yes", "no"]}).report()
    [plain] = report.save_figures("plain", "png")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        [styled] = report.save_figures("styled", "png")
        assert matplotlib.rcParams["font.size"] == 30
    assert plain.read_bytes() == styled.read_bytes()
    with Image.open(plain) as picture:
        assert picture.format == "PNG" and picture.width > 800


def test_characters_that_no_font_has_get_a_warning_in_a_png(lab, caplog):
    report = recorded(lab, {"\U0010ff00": ["yes", "no"]}).report()
    report.save_figures("figures", "svg")
    assert "font" not in caplog.text
    report.save_figures("figures", "png")
    assert "no installed font has all the characters" in caplog.text


def test_so_do_those_in_a_figure_of_the_history(lab, caplog, recwarn):
    recorded(lab, {"\U0010ff00": ["yes", "no"]})
    evaluator.history(lab.out).save("history.png")
    assert "no installed font has all the characters" in caplog.text
    assert not [each for each in recwarn if "missing from font" in str(each.message)]


def test_names_that_would_give_one_file_get_two(lab):
    scorer = {"type": "exact", "target": "yes"}
    run = recorded(lab, {"m": ["yes", "no"]}, scorers={"a b": scorer, "A/b": scorer})
    names = [path.name for path in run.report().save_figures("figures")]
    assert names == ["say-a_b-ranking.svg", "say-A_b-ranking-2.svg"]


def test_a_bad_format_or_folder_is_bad_input(lab):
    report = recorded(lab, {"m": ["yes", "no"]}).report()
    with pytest.raises(InputError, match="svg"):
        report.save_figures("figures", "jpeg")
    with pytest.raises(InputError, match="Cannot write rows"):
        report.save_figures("rows.jsonl")


def test_without_a_score_there_is_no_figure(lab):
    assert recorded(lab, {"m": [None, None]}).report().save_figures("figures") == []


@pytest.mark.parametrize(
    ("values", "units", "span", "ticks"),
    [
        ([0.928, 0.999], PERCENT, (0, 1), "92 94 96 98 100"),
        ([None], PERCENT, (0, 1), "0 20 40 60 80 100"),
        ([1.1, 6.9], PLAIN, (1, 7), "1 2 4 6 7"),
        ([-0.03, 0.0, 0.011], PERCENT, None, "-3 -2 -1 0 1 2"),
        ([2000.0, 2000.0], PLAIN, None, "1,999 1,999.5 2,000 2,000.5 2,001"),
    ],
)
def test_an_axis_has_round_ticks_within_the_scorers_range(values, units, span, ticks):
    axis = plots.Axis.around([{"estimate": each} for each in values], replace(units, range=span))
    assert list(axis.ticks.values()) == ticks.split()
