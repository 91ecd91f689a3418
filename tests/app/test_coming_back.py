"""A reload, Back, a pasted link and a project file, as a user meets them in Chromium."""

import json
import re
from urllib.parse import parse_qs, urlsplit

from browsing import TOKEN, expect, serve
from gestures import Mouse, camera, selected_box, selected_name, shape_names
from page_support import MARKUP, figures, upload
from store_support import publish


def query_of(user):
    return {name: texts[-1] for name, texts in parse_qs(urlsplit(user.page.url).query).items()}


def expect_in_address(user, text):
    expect(user.page).to_have_url(re.compile(re.escape(text)))


def epsilon_shown(user):
    return user.page.get_by_test_id("stSliderThumbValue")


def notice(user):
    return user.page.get_by_test_id("stToast")


def seen(user):
    """All that the view puts on the screen."""
    where = camera(user)
    return (
        epsilon_shown(user).inner_text(),
        user.page.locator(".vg-when").inner_text(),
        re.findall("[a-z]+", user.map.get_attribute("data-shows")),
        shape_names(user).all_text_contents(),
        [round(where[name], 3) for name in ("longitude", "latitude", "zoom")],
        selected_box(user).round().tolist(),
        figures(user)[0],
    )


def test_a_reload_and_a_pasted_link_restore_the_view_and_back_undoes_each_step(app, visit, folder):
    user = visit(app)
    whole, opening = camera(user), user.page.locator(".vg-when").inner_text()
    assert query_of(user).keys() == {"token", "data", "epsilon", "unit", "layers"}
    user.slide(0.5)
    expect_in_address(user, "epsilon=0.3")
    user.press("Previous period")
    expect_in_address(user, "period=")
    user.page.get_by_role("group", name="Right map").get_by_role("button", name="Noisy counts").click()
    expect_in_address(user, "layers=truth,noisy")
    user.press("Zoom in")
    expect_in_address(user, "camera=0.5_0.5_0.5_0_0")  # which tells nothing of the suggested area
    Mouse(user).drag(user.at(0.5, 0.5), user.at(0.6, 0.6))
    user.draw((0.4, 0.4), (0.6, 0.6))
    user.fill("Name", MARKUP)
    expect(selected_name(user)).to_have_text(MARKUP)
    expect_in_address(user, "smile")
    view, link = seen(user), user.page.url
    assert not re.search(rf"trips|csv|\blon|{folder.name}", link)

    user.page.reload()
    expect(selected_name(user)).to_have_text(MARKUP)
    assert seen(user) == view and user.page.url == link
    other = visit(link, token=None)
    expect(selected_name(other)).to_have_text(MARKUP)
    assert seen(other) == view
    other.press("Delete")
    expect(shape_names(other)).to_have_count(0)

    user.page.go_back()
    expect(selected_name(user)).to_have_text("Rectangle 1")
    user.page.go_back()
    expect(shape_names(user)).to_have_count(0)
    for _ in range(5):
        user.page.go_back()
    expect(epsilon_shown(user)).to_have_text("0.5")
    expect(user.page.locator(".vg-when")).to_have_text(opening)
    assert camera(user) == whole
    for _ in range(7):
        user.page.go_forward()
    expect(selected_name(user)).to_have_text(MARKUP)
    assert seen(user) == view

    user.go("Data")
    user.page.go_back()
    expect(selected_name(user)).to_have_text(MARKUP)
    expect(user.page).to_have_url(link)

    steps, before = user.page.evaluate("history.length"), query_of(user)["period"]
    user.press("Play")
    for _ in range(3):
        expect(user.page).not_to_have_url(re.compile(query_of(user)["period"]))
    assert user.page.evaluate("history.length") == steps  # it takes the place of the step forward to Data
    user.page.go_back()
    expect(user.page.get_by_role("button", name="Play")).to_be_visible()
    expect(user.page).to_have_url(link)
    assert query_of(user)["period"] == before


def test_a_shared_link_or_the_holders_handle_gives_a_visitor_nothing(app, visit):
    holder = visit(app)
    holder.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    holder.draw((0.4, 0.4), (0.6, 0.6))
    expect_in_address(holder, "shape=")
    holder.press("Copy a link to this view")
    expect(holder.map).to_contain_text("Link copied")
    shared, handle = holder.page.evaluate("navigator.clipboard.readText()"), query_of(holder)["data"]
    assert "shape=" in shared and TOKEN not in shared and handle not in shared
    holder.page.goto("about:blank")
    visitor = visit(f"{app}/data?data={handle}", token=None)
    expect(notice(visitor)).to_contain_text("not open here")
    expect(visitor.map).to_contain_text("Synthetic city")
    holder.page.go_back()
    expect(selected_name(holder)).to_have_text("Rectangle 1")


def test_a_damaged_link_gives_the_default_view_and_a_notice(app, visit):
    user = visit(app)
    for damage in "epsilon=0.123", "epsilon=1&layers=truth", "epsilon=1&shape=" + "9" * 9000:
        user.page.goto(f"{app}?token={TOKEN}&{damage}")
        expect(notice(user)).to_contain_text("This link is damaged")
        expect(epsilon_shown(user)).to_have_text("0.5")
        expect(user.page).to_have_url(re.compile("epsilon=0.5&unit=row&layers=truth,estimate$"))
    user.page.goto(f"{app}?token={TOKEN}&epsilon=1&layers=truth,none&period=1999-01-01T00:00:00Z")
    expect(notice(user)).to_contain_text("does not fit this data")
    expect(user.page).to_have_url(re.compile("epsilon=1&unit=row&layers=truth,estimate$"))


def test_an_upload_and_what_was_learnt_outlive_a_reload_and_a_project_reopens_them(
    app, visit, trips, tmp_path
):
    rows = tmp_path / "mine.csv"
    trips.assign(other_lon=trips.lon + 10).to_csv(rows, index=False)
    user = visit(f"{app}/data")
    user.tab("Upload")
    upload(user, rows)
    expect(user.map).to_contain_text("mine.csv")
    user.choose("Longitude or x", "other_lon")
    expect(user.page.get_by_role("alert")).to_contain_text("Give both")
    user.choose("Latitude or y", "lat")
    expect(user.field("West")).to_have_value(re.compile(r"^11\.9"))
    user.fill("West", 11.9)  # the other edges are still those suggested
    user.settle()
    user.go("Explore")
    user.draw((0.5, 0.4), (0.7, 0.6))
    expect(user.page.get_by_text("The forecast learnt from")).to_be_visible()
    user.settle()
    shows, count = user.map.get_attribute("data-shows"), figures(user)[0]

    user.page.add_init_script("""new MutationObserver(() => {
        window.relearnt ||= /Learning at/.test(document.body?.textContent);
    }).observe(document, { subtree: true, childList: true })""")
    user.page.reload()
    expect(user.map).to_have_attribute("data-shows", shows)
    expect(user.page.get_by_text("The forecast learnt from")).to_be_visible()
    assert user.page.evaluate("relearnt") is False

    user.go("Data")
    project = tmp_path / "mine.vgproject"
    project.write_bytes(user.download("Save project").read_bytes())
    assert json.loads(project.read_text())["public"]["area"] is None
    with serve(project) as url:
        again = visit(url)
        expect(selected_name(again)).to_have_text("Rectangle 1")
        expect(again.map).to_contain_text("mine.csv")
        again.settle()
        assert figures(again)[0] == count
        again.go("Data")
        expect(again.field("West")).to_have_value("11.9")
        again.go("Publish")
        expect(again.field("West")).to_have_value("")


def test_the_viewer_restores_a_range_and_refuses_a_link_that_is_not_for_it(visit, tmp_path):
    publish(path := tmp_path / "public.veilgrid")
    with serve(path) as url:
        user = visit(url, token=None)
        when = user.page.locator(".vg-when")
        user.settle()
        opening = when.inner_text()
        user.press("Sum a range")
        expect_in_address(user, "start=first&end=last")
        user.page.get_by_label("From the hour").select_option(label="02:00")
        expect_in_address(user, "hours=")
        user.page.reload()
        expect(when).to_have_text("Sum of 4 periods")
        user.page.go_back()
        expect(when).to_have_text("Sum of 6 periods")
        for query, told in ("start=5&end=6", "does not fit"), ("layers=truth", "damaged"):
            user.page.goto(f"{url}?{query}")
            expect(notice(user)).to_contain_text(told)
            expect(when).to_have_text(opening)
            expect(user.page).to_have_url(f"{url}/")
