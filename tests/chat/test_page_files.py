"""Attaching files in the chat page."""

from playwright.sync_api import expect

from tests.accessibility import assert_accessible
from tests.uploads.samples import photo

HAND_OVER = """([kind, name, text]) => {
  const data = new DataTransfer();
  data.items.add(new File([text], name));
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  const event = kind === "paste" ? new ClipboardEvent(kind, options) : new DragEvent(kind, options);
  document.getElementById("message").dispatchEvent(event);
}"""


def pick(chat, name, content):
    with chat.page.expect_file_chooser() as chooser:
        chat.button("Attach files").press("Enter")
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def test_picked_pasted_and_dropped_files_go_with_the_message_once_they_are_uploaded(open_chat, model):
    model.respond(lambda request: "I have read them.")
    chat, held = open_chat(), []
    page, tray = chat.page, chat.page.get_by_role("list", name="Files to send")
    pick(chat, "shelf.jpg", photo())
    page.evaluate(HAND_OVER, ["paste", "<b>pasted.txt", "The zebra crossed."])
    page.evaluate(HAND_OVER, ["drop", "empty.txt", ""])
    expect(tray).to_contain_text("The file is empty.")
    expect(tray.locator("[data-state=ready]")).to_have_count(2)
    page.problems.clear()
    assert_accessible(page)

    chat.say("Read these.")
    expect(page.get_by_role("alert")).to_contain_text("Remove it, and then send.")
    chat.button("Remove empty.txt").click()
    page.reload()
    expect(tray.get_by_role("listitem")).to_have_count(2)

    page.route("**/api/attachment", lambda route: held.append(route))
    with page.expect_request("**/api/attachment"):
        page.evaluate(HAND_OVER, ["drop", "late.txt", "The lion waited."])
    chat.box.press("Enter")
    expect(chat.button("Send")).to_have_attribute("aria-busy", "true")
    held[0].continue_()
    chat.wait_for("succeeded")

    (said,) = model.requests[0].messages
    assert (said.images, "zebra" in said.text, "lion" in said.text, said.texts[-1]) == (1, True, True, "Read these.")
    expect(tray).to_be_hidden()
    expect(chat.last.locator("img")).to_have_js_property("naturalWidth", 60)
    with page.expect_download() as download:
        page.get_by_role("link", name="<b>pasted.txt").click()
    assert download.value.path().read_text() == "The zebra crossed."
    assert_accessible(page)

    chat.button("Edit as a new message").click()
    expect(tray.get_by_role("listitem")).to_have_count(3)
    chat.box.fill("")
    chat.button("Send").click()
    chat.wait_for("succeeded", 1)
    expect(chat.last.get_by_role("link")).to_have_count(3)


def test_an_upload_that_expired_in_an_open_tab_is_pointed_out(open_chat, site):
    chat = open_chat()
    tray = chat.page.get_by_role("list", name="Files to send")
    pick(chat, "kept.txt", b"The zebra.")
    with chat.page.expect_response(lambda reply: reply.status == 201 and reply.json().get("name") == "old.txt") as old:
        pick(chat, "old.txt", b"The lion.")
    site.sql("DELETE FROM attachments_attachment WHERE id = %s RETURNING id", [old.value.json()["id"]])

    chat.say("Read these.")

    expect(tray.locator("[data-state=failed]")).to_contain_text("old.txtThis upload has expired.")
    expect(tray.locator("[data-state=ready]")).to_contain_text("kept.txt")
    expect(chat.box).to_have_value("Read these.")
