"""`stripback idea try`. The agent is simulated, on loopback."""

from tests.support import shop
from tests.support.loopback_model import Say
from tests.support.projects import json_of, stripback


def try_idea(project, *flags):
    name = json_of(stripback("idea", "add", "--json", *flags, cwd=project))["name"]
    return json_of(stripback("idea", "try", name, "--json", cwd=project))


def test_an_idea_is_tried_for_a_few_dozen_rollouts_and_shows_its_record(tmp_path, serve):
    def brain(seen):
        if "Go north." in seen.told and not seen.results and "article" in seen.question:
            return Say(
                calls=[("get_stock", {"article": "A" + seen.question[17:19], "depot": "north"})]
            )
        return shop.knowing(shop.CENTS * ("Cents." in seen.told))(seen)

    shop.write_shop(tmp_path, serve(brain), ideas=shop.USELESS_IDEAS, eval={"trials": 1})
    run = json_of(stripback("run", "--json", cwd=tmp_path))

    stock = ["--tool", "get_stock", "--instruction"]
    good = try_idea(tmp_path, *stock, shop.DEPOT, "--name", "depot")
    harmful = try_idea(tmp_path, *stock, "Go north.")
    useless = try_idea(tmp_path, *stock, "Count twice.")
    shorter = try_idea(tmp_path, "--tool", "get_invoice", "--instruction", "Cents.")

    assert good["promising"] and good["rollouts"] <= 48
    assert good["cases"] and all(name.startswith("stock-") for name in good["cases"])
    assert not set(good["cases"]) & set(run["held_out"]["cases"])
    assert not harmful["promising"] and all(name.startswith("south-") for name in harmful["harmed"])
    assert harmful["harmed"]
    assert not useless["promising"] and useless["rollouts"] <= 12
    assert 'does the work of "Amounts are in cents"' in shorter["why"]
    assert shorter["promising"], shorter["why"]
    listed = json_of(stripback("idea", "list", "--json", cwd=tmp_path))["ideas"]
    records = {i["name"]: [(e["outcome"], e["model"]) for e in i["record"]] for i in listed}
    assert records["depot"] == [("promising", "openai-chat:simulated")]
    assert records["polite"] == [("tried", "openai-chat:simulated")]
