"""Each kind of fault that could write a label that was not meant, lose one, or lose the user's place."""

import signal
import time

from webdriver import ENTER, ESCAPE, wait_for
from workbench import FIRST_LABELS


def show(page, id):
    page.go(f"#/label?id={id}")
    page.see(f".card[data-id={id}]")


def shown(page):
    return wait_for(lambda: page.run("return document.querySelector('.card')?.dataset.id"), "a card")


def saved(page, bench):
    """The labels beyond the first, once the page has nothing left to send."""
    wait_for(lambda: page.texts("#save-state")[0].startswith(("Up to date", "Saved")), "all is saved")
    return {id: name for id, name in bench.labels().items() if FIRST_LABELS.get(id) != name}


def press_as_soon_as(page, key, text):
    """Presses a key in the instant that `text` appears by the guess, before anyone could have read it."""
    script = """const [key, text] = arguments;
        new MutationObserver((_, observer) => {
            if (!document.getElementById("guess").textContent.includes(text)) return;
            observer.disconnect();
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        }).observe(document.body, { subtree: true, childList: true, characterData: true })"""
    page.run(script, key, text)


def test_a_solve_that_ends_between_two_keys_saves_no_unseen_guess(page, bench):
    show(page, "tea5")
    page.see("#guess", "drink")
    page.glance()
    press_as_soon_as(page, "Enter", "plant")
    bench.ask("labels", [{"id": "tea0", "label": "plant"}], 202)
    page.see("#notice", "guess has just changed")
    assert saved(page, bench) == {"tea0": "plant"}
    time.sleep(1)
    page.press(ENTER)
    assert saved(page, bench) == {"tea0": "plant", "tea5": "plant"}


def test_a_label_from_the_command_line_is_shown_and_undo_restores_it_after_a_reload(page, bench):
    show(page, "tea5")
    bench.give({"tea5": "ride"})
    page.see("#guess", "Given as ride")
    time.sleep(1)
    page.press("2")
    assert saved(page, bench) == {"tea5": "plant"}
    page.call("/refresh", {})
    page.see(".card")
    page.press("u")
    page.see(".card[data-id=tea5] #guess", "Given as ride")
    assert saved(page, bench) == {"tea5": "ride"}


def test_a_second_tab_is_not_overwritten_unasked(page, bench):
    show(page, "tea5")
    page.press("n")
    page.see("dialog")
    first = page.call("/window")
    page.call("/window", {"handle": page.call("/window/new", {"type": "tab"})["handle"]})
    page.open(bench.link)
    page.see(".card")
    show(page, "tea5")
    page.press("3")
    assert saved(page, bench) == {"tea5": "ride"}
    page.call("/window", method="DELETE")
    page.call("/window", {"handle": first})
    page.click("#option-1")
    page.see(".refusal", "now has ride. You chose")
    assert bench.labels()["tea5"] == "ride"
    chosen = page.texts(".refusal .tag")[1]
    page.click(".refusal button:last-child")
    assert saved(page, bench) == {"tea5": chosen}


def test_labels_outlast_a_stalled_server_and_a_restart(page, bench):
    page.see("#next .short-row")
    bench.process.send_signal(signal.SIGSTOP)
    given = {}
    for key, name in [("1", "drink"), ("3", "ride")]:
        given[shown(page)] = name
        page.press(key)
    wait_for(lambda: len(page.texts("#unsaved li")) == 2, "both are listed as unsaved")
    assert page.texts("#save-state") == ["2 not saved"]
    bench.process.send_signal(signal.SIGCONT)
    assert saved(page, bench) == given

    bench.stop()
    given[shown(page)] = "plant"
    page.press("2")
    page.see("#unsaved li", "as plant")
    bench.start("second-token")
    page.see(".sign-in", "1 unsaved change")
    page.go("#token=second%E2%80%A6")
    page.see(".sign-in", "cut short")
    page.type(bench.link + ENTER)
    page.see(".card")
    assert saved(page, bench) == given


def test_slips_write_nothing(page, bench):
    first = shown(page)
    page.see("#next .short-row")
    page.click(".choice", times=2)
    second = shown(page)
    page.press("s")
    page.press("u")
    assert shown(page) == second != first
    page.press("/")
    page.type("teaa" + ENTER)
    page.see(".long-row mark", "teaa")
    page.type("unit 1" + ENTER)
    page.see("#view-name", "“unit 1”")
    page.type("note" + ENTER)
    page.click(".long-row:nth-child(5) a", times=2)
    page.see(".card")
    page.click("#single-keys")
    page.press("1")
    page.click("#single-keys")
    assert saved(page, bench) == {first: "drink"}


def test_typing_finds_a_class_and_never_makes_one(page, bench):
    show(page, "tea5")
    page.press("n")
    page.type("xyz" + ENTER)
    page.see("dialog", "No class has that")
    page.type(ESCAPE)
    page.press("n")
    page.type("lan" + ENTER)
    assert saved(page, bench) == {"tea5": "plant"}
    show(page, "tea6")
    page.click("#make")
    page.see("dialog")
    page.type("<b>a</b>" + ENTER)
    page.see(".step", "<b>a</b>")
    assert saved(page, bench) == {"tea5": "plant", "tea6": "<b>a</b>"}
    bench.run("labels", "rename", "drink", "tea")
    page.call("/refresh", {})
    page.see(".choice", "tea")
    assert page.texts(".choice") == ["1tea", "2plant", "3ride", "4<b>a</b>"]
    assert page.texts("main img, main b") == []


def test_lists_keep_their_place_and_label_many_rows(page, bench):
    page.go("#/search?q=note")
    page.see(".more-rows", "50 of 60")
    page.click("#more")
    page.see(".more-rows", "60 of 60")
    page.click(".long-row:last-child a")
    page.see(".heading", "60 of 60")
    page.see("#neighbours .short-row .tag")
    page.call("/back", {})
    page.call("/refresh", {})
    page.see(".more-rows", "60 of 60")
    page.go("#/search?q=107")
    page.see(".more-rows", "3 of 3")
    page.click("#select-all")
    page.click("#label-selected")
    page.see("dialog")
    page.type("rid" + ENTER)
    assert saved(page, bench) == {"tea7": "ride", "rose7": "ride", "bike7": "ride"}
    page.click("#undo")
    assert saved(page, bench) == {}


def test_an_audit_hides_the_guess_and_teaches_nothing(page, bench):
    page.go("#/audit")
    page.click("#draw")
    page.click("#continue")
    page.see(".blind")
    assert page.texts(".card :is(.tag, .proposed, mark)") == []
    page.press({"t": "1", "r": "2", "b": "3"}[shown(page)[0]])
    page.click(".back")
    page.see("#accuracy", "100%")
    assert saved(page, bench) == {}


def test_a_kept_label_leaves_review_and_all_fits_a_phone(browser, empty_bench):
    page, bench = browser, empty_bench
    labels = {f"{id[:-1]}{number}": name for id, name in FIRST_LABELS.items() for number in range(10)}
    bench.build(labels | {"tea0": "ride", "rose0": "drink"})
    bench.start()
    page.open(bench.link)
    page.see(".card")
    # The narrowest window that all browsers allow gets the styles of a phone.
    page.call("/window/rect", {"width": 500, "height": 900})
    views = {"label": ".card", "classes": ".class-row", "explore": ".cluster", "cut": "#cut", "review": ".dispute"}
    for view, selector in views.items():
        page.go(f"#/{view}")
        page.see(selector)
        assert page.run("return document.documentElement.scrollWidth <= innerWidth"), view
    page.call("/window/rect", {"width": 1280, "height": 900})
    kept, changed = bench.ask("disputed")
    page.click(".keep", times=2)
    wait_for(lambda: len(page.texts(".dispute")) == 1, "one row is left")
    page.call("/refresh", {})
    page.click(".change")
    page.see(".empty", "No label is left")
    now = wait_for(lambda: (now := bench.labels())[changed["id"]] == labels[changed["id"]] and now, "the change")
    assert [now[kept["id"]]] == kept["given"]


def test_long_names_among_many_classes_are_whole_and_the_guess_has_one_figure(browser, empty_bench):
    page, bench = browser, empty_bench
    labels = {f"{id[:-1]}{n}": f"card_payment_{name}_{n}" for id, name in FIRST_LABELS.items() for n in range(4)}
    bench.build(labels)
    bench.start()
    page.open(bench.link)
    page.see(".card")
    show(page, "tea9")
    page.see(".likeliest .figure")
    is_whole = "it => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight + 2"
    assert page.run(f"return [...document.querySelectorAll('.choice bdi')].every({is_whole})")
    assert f", {page.texts('.likeliest .proposed .figure')[0]} sure" in page.texts("#guess")[0]


def test_a_point_can_have_several_classes_or_none(browser, empty_bench):
    page, bench = browser, empty_bench
    bench.build(FIRST_LABELS, "--multi-label")
    bench.start()
    page.open(bench.link)
    page.see(".card")
    show(page, "tea5")
    page.see("#guess", "drink")
    page.press("n")
    page.type("pla;rid" + ENTER)
    page.press(ENTER)
    show(page, "rose0")
    page.press("0")
    assert saved(page, bench) == {"tea5": "drink;plant;ride", "rose0": "(none)"}
    page.go("#/review")
    page.see(".empty", "Labels are not checked in this store")


def test_classes_are_named_before_any_label_and_then_renamed_merged_and_removed(browser, empty_bench):
    page, bench = browser, empty_bench
    bench.build({})
    bench.start()
    page.open(bench.link)
    page.see(".card")
    page.go("#/classes")
    page.click("#names")
    page.type(f"drink: it is brewed{ENTER}plant{ENTER}ride")
    page.click("#submit")
    page.see(".choice", "ride")
    for key, id in zip("123", FIRST_LABELS, strict=True):
        show(page, id)
        page.press(key)
    assert saved(page, bench) == {} and bench.labels() == FIRST_LABELS

    def submit():
        page.click("dialog #submit")
        wait_for(lambda: not page.texts("dialog"), "the dialog closes")

    page.go("#/classes")
    page.see(".class-row", "it is brewed")
    page.click("[aria-label='Edit drink']")
    page.see("dialog")
    page.run("document.querySelector('dialog input').value = 'tea'")
    submit()
    assert bench.labels() == {"tea0": "tea", "rose0": "plant", "bike0": "ride"}
    page.see(".class-row:first-child", "1teait is brewed")
    page.click("[aria-label='Merge plant']")
    page.see("dialog")
    page.type("tea" + ENTER)
    page.see("dialog", "The 1 label of plant will go to tea")
    submit()
    assert bench.labels() == {"tea0": "tea", "rose0": "tea", "bike0": "ride"}
    page.click("[aria-label='Remove ride']")
    submit()
    assert bench.labels() == {"tea0": "tea", "rose0": "tea"}


def test_a_download_is_the_file_of_the_command_line(page, bench):
    page.run("""HTMLAnchorElement.prototype.click = () => {};
        URL.createObjectURL = blob => blob.text().then(text => (window.downloaded = text));""")
    page.go("#/results?format=tsv")
    for what, command in {"results": ["export"], "labels": ["labels", "list"]}.items():
        page.run("window.downloaded = null")
        page.click(f"#download-{what}")
        assert wait_for(lambda: page.run("return window.downloaded"), what) == bench.run(*command)
