import sys

from playwright.sync_api import expect

# It serves no tools: it asks for one address, notes the answer, and ends.
VISITOR = """
import pathlib, sys, urllib.error, urllib.request
try:
    answer = urllib.request.urlopen(sys.argv[2]).read()
except urllib.error.HTTPError as error:
    answer = error.read()
pathlib.Path(sys.argv[1], "answer").write_bytes(answer)
"""


def test_a_superuser_takes_the_proposed_paths_and_allows_a_refused_host(site, page, login, tmp_path):
    script, notes = tmp_path / "code" / "visitor.py", tmp_path / "my notes"
    for folder in (script.parent, notes):
        folder.mkdir()
    script.write_text(VISITOR)
    login(page, site, then="/admin/servers/mcpserver/add/")
    expect(page.locator("#id_sandbox_files")).to_be_hidden()
    page.fill("#id_name", "Visitor")
    page.select_option("#id_transport_type", label="stdio")
    page.fill("#id_command", sys.executable)
    page.fill("#id_args", f"{script}\n{notes}\n{site.url}/healthz")
    expect(page.locator("#id_sandbox_paths")).to_be_hidden()
    page.get_by_role("button", name="Use these paths").click()
    expect(page.locator("#id_sandbox_paths")).to_have_value(str(notes))
    expect(page.locator("#id_sandbox_read_paths")).to_have_value(str(script.parent))
    page.select_option("#id_sandbox_network", "named")
    page.fill("#id_sandbox_hosts", "example.invalid")
    page.click("[name=_save]")

    host = site.url.removeprefix("http://")
    expect(page.locator(".refused-hosts code")).to_have_text(host)
    expect(page.locator("[data-testing]")).to_have_count(0)
    assert "does not allow" in (notes / "answer").read_text()
    page.get_by_role("button", name=f"Allow {host}").dblclick()
    expect(page.locator("#id_sandbox_hosts")).to_have_value(f"example.invalid\n{host}")
    expect(page.locator("[data-testing]")).to_have_count(0)
    assert "failing" in (notes / "answer").read_text()
    site.api.delete(f"/api/mcp-server/{page.url.split('/')[-3]}").raise_for_status()
