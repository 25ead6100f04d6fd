"""The `sandbox` setting over REST, in the admin and in the configuration file, and what each says is in force."""

import re

import pytest
from auditlog.models import LogEntry
from django.utils.html import escape

from apps.launcher import containment
from apps.launcher.checks import Caution, Problem
from apps.manifests import format, reconciler, yamltext
from apps.manifests.errors import Invalid
from apps.manifests.exporter import export
from apps.sandbox import actions, means
from apps.sandbox.guests import Guest
from apps.sandbox.reasons import Why
from apps.sandbox.signals import host_refused
from apps.servers.models import McpServer
from tests.served import served

NARROW = {"paths": ["/srv/my reports"], "hosts": []}


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    def offer(found):
        monkeypatch.setattr(means, "available", lambda: found)

    offer(means.Bubblewrap("bwrap"))
    return offer


@pytest.fixture
def server(db):
    return McpServer.objects.create(name="Files", code="files", transport_type=3, command="never-started")


@pytest.fixture(params=["mcp-server", "task-type"])
def guest(request):
    is_server = request.param == "mcp-server"
    row = request.getfixturevalue("server") if is_server else request.getfixturevalue("make_task_type")()
    row.url = f"/api/{request.param}/{row.pk}"
    row.page = f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}"
    return row


@pytest.fixture
def superuser(make_user, client, api_as):
    """Also signs `client` in."""
    client.force_login(user := make_user(is_superuser=True))
    return api_as(user)


def stored(row):
    return type(row).objects.get(pk=row.pk).sandbox


def store(row, sandbox):
    type(row).objects.filter(pk=row.pk).update(sandbox=sandbox)


def refuse(row, host, port=443):
    host_refused.send(Guest(row.guest_kind, row.pk), host=host, port=port)


def apply(text, environment=None, **options):
    return reconciler.apply(format.parse(yamltext.Document(text.encode()).data), environment or {}, **options)


def test_only_a_superuser_sets_it_and_the_history_keeps_that(guest, superuser, api_as, make_user):
    assert api_as(make_user(is_operator=True)).patch(guest.url, {"sandbox": {"off": True}}).status_code == 403
    typed = {"paths": [" /srv/my reports", "/srv/my reports"], "hosts": [], "off": False}
    reply = superuser.patch(guest.url, {"sandbox": typed}).data
    assert reply["sandbox"] == superuser.patch(guest.url, {"name": "Renamed"}).data["sandbox"] == NARROW
    assert Why.SANDBOX_HAS_NO_NETWORK() in reply["sandboxInForce"]["enforced"]
    assert any("my reports" in str(entry.changes.get("sandbox")) for entry in LogEntry.objects.get_for_object(guest))


def test_a_bad_setting_is_refused_with_its_cause(guest, superuser):
    for sandbox, cause in [
        ([], "Give an object"),
        ({"host": []}, "no other keys"),
        ({"off": "false"}, "true or false"),
        ({"hosts": None}, "hosts: Give a list"),
        ({"paths": "/srv"}, "paths: Give a list"),
        ({"hosts": ["example.com"] * 201}, "at most 200"),
        ({"readPaths": ["~/notes"]}, "readPaths: “~/notes” is not a full path"),
        ({"paths": ["/srv/*"]}, "matches nothing"),
        ({"paths": ["/srv/a\u202eb"]}, r"a\u202eb” holds an invisible"),
        ({"paths": ["/" + "x" * 1000]}, "…” is longer than 1000"),
        ({"hosts": ["https://example.com/"]}, "no scheme"),
    ]:
        refused = superuser.patch(guest.url, {"sandbox": sandbox})
        assert (refused.status_code, cause in refused.data["sandbox"][0]) == (400, True), refused.data


def test_a_path_that_gives_nothing_is_pointed_out(server, superuser, client, settings, tmp_path):
    useless = [str(tmp_path / "mistyped"), str(settings.HOME.path)]
    store(server, {"paths": [str(tmp_path), *useless], "readPaths": ["/usr"]})
    assert superuser.get(f"/api/mcp-server/{server.pk}").data["sandboxInForce"]["leftOut"] == useless
    assert "does not get these paths" in client.get(f"/admin/servers/mcpserver/{server.pk}/change/").text


def test_only_a_stdio_server_has_one(server, superuser):
    url, remote = f"/api/mcp-server/{server.pk}", {"transportType": 2, "endpoint": "https://example.com/mcp"}
    store(server, NARROW)
    reply = superuser.patch(url, remote).data
    assert (reply["sandbox"], reply["sandboxInForce"]) == ({}, None)
    assert superuser.patch(url, {"sandbox": NARROW}).data["sandbox"] == ["Only a stdio server has a sandbox."]


def test_the_form_tells_an_empty_list_from_none(guest, superuser, client):
    def save(**typed):
        form = served(client.get(f"{guest.page}/change/")) | typed
        return client.post(f"{guest.page}/change/", {name: value for name, value in form.items() if value is not None})

    save(sandbox_files="named", sandbox_paths="/srv/my reports \r\n\r\n", sandbox_network="named")
    assert stored(guest) == NARROW
    save(sandbox_files=None, sandbox_network=None)
    assert stored(guest) == NARROW
    assert list(save(sandbox_hosts="example.com/path").context["adminform"].form.errors) == ["sandbox_hosts"]
    save(sandbox_files="open", sandbox_off="on")
    assert stored(guest) == {"hosts": [], "off": True}
    store(guest, {"readPaths": []})
    assert (save().status_code, stored(guest)) == (302, {"readPaths": []})


def test_a_refused_host_is_allowed_once_and_never_from_a_stale_page(guest, superuser, client):
    def allow(host):
        return client.post(f"{guest.page}/refused-hosts/", {"allow": host}, follow=True).text

    store(guest, NARROW)
    refuse(guest, "2001:db8::7")
    refuse(guest, "example.com")
    opened = client.get(f"{guest.page}/change/")
    assert re.findall(r'name="allow" value="(.*?)"', opened.text) == ["example.com:443", "[2001:db8::7]:443"]
    for _click in range(2):
        assert "may now connect to example.com:443" in allow("example.com:443")
    assert stored(guest)["hosts"] == ["example.com:443"]
    assert "Nothing was saved" in client.post(f"{guest.page}/change/", served(opened)).text
    assert "Nothing was changed" in allow("*.com")

    store(guest, {})
    assert "Nothing was changed" in allow("[2001:db8::7]:443")
    assert stored(guest) == {}


def test_refused_hosts_are_bounded_and_kept_from_operators(guest, superuser, client, api_as, make_user):
    store(guest, NARROW)
    for number in [*range(actions.MAX_REFUSED_HOSTS + 1), 5]:
        refuse(guest, f"h{number}.example.com")
    hosts = [each["host"] for each in api_as(make_user(is_auditor=True)).get(guest.url).data["refusedHosts"]]
    assert (len(set(hosts)), hosts[0], hosts[-1]) == (20, "h5.example.com:443", "h1.example.com:443")

    client.force_login(operator := make_user(is_operator=True))
    assert api_as(operator).get(guest.url).data["refusedHosts"] is None
    page = client.get(f"{guest.page}/change/").text
    assert ("/srv/my reports" in page, "h5.example.com" in page) == (True, False)

    assert superuser.post(f"{guest.url}/allow-host", {"host": hosts[0]}).status_code == 204
    assert [each["host"] for each in superuser.get(guest.url).data["refusedHosts"]] == hosts[1:]
    assert superuser.delete(f"{guest.url}/refused-hosts").status_code == 204
    assert superuser.post(f"{guest.url}/allow-host", {"host": hosts[1]}).status_code == 409
    assert stored(guest)["hosts"] == hosts[:1]


def test_what_is_off_or_cannot_be_enforced_is_said_everywhere(guest, superuser, client, machine):
    name = "server files" if isinstance(guest, McpServer) else "task type Lab/job1"
    store(guest, {"hosts": ["example.com"]})
    assert containment.sandbox() == "bubblewrap confines 1 of 1, 0 with named paths, 1 with hosts"

    machine(means.Landlock(9))
    sentence = Why.SANDBOX_CANNOT_LIMIT_HOSTS()
    assert superuser.get(guest.url).data["sandboxInForce"]["refusal"] == sentence
    assert escape(sentence) in client.get(f"{guest.page}/change/").text
    with pytest.raises(Problem, match=re.escape(f"Cannot start {name}. {sentence}")):
        containment.sandbox()

    store(guest, {"off": True})
    assert "No sandbox" in client.get(guest.page.rstrip("0123456789")).text
    with pytest.raises(Caution, match=f"It is off for {name},"):
        containment.sandbox()


def test_a_file_sets_it_and_one_that_leaves_it_out_widens_nothing(server, make_task_type, make_user):
    task_type = make_task_type(sandbox={"readPaths": ["/srv/${odd}"], "off": True})
    old = "version: 1\nservers:\n  files:\n    {name: Files, transport: stdio, command: never-started}"
    new = old.replace("}", ', sandbox: {hosts: [], paths: ["${DATA}"], off: false}}')
    with pytest.raises(Invalid, match="Only a superuser"):
        apply(new, {"DATA": "/srv"}, user=make_user(is_operator=True))
    with pytest.raises(Invalid, match=r"servers\.files\.sandbox.*not a full path"):
        apply(new, {"DATA": "reports"})
    with pytest.raises(Invalid, match="hosts has no value"):
        apply(new.replace("[]", ""))
    apply(new, {"DATA": "/srv/my reports"})
    assert stored(server) == NARROW

    exported = export()
    assert not apply(exported, prune=True).changes
    store(task_type, {})
    apply(exported)
    assert stored(task_type) == task_type.sandbox

    assert "servers.files.sandbox is not in the file, and was kept" in apply(old).notes[0]
    assert stored(server) == NARROW
    apply(old, prune=True)
    assert stored(server) == {}
