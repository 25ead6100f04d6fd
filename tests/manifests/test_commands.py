"""The commands themselves, against a running installation."""

import json


def test_import_then_export_edit_and_apply(site):
    entries = {"cli-import": {"command": "never-started", "env": {"KEY": "s3cret"}}, "broken": {}}
    imported = site.run("import", "-", input=json.dumps({"mcpServers": entries}))
    assert (imported.returncode, imported.stderr.strip()) == (1, "Could not import: broken.")
    assert "cli-import: imported as cli-import, disabled" in imported.stdout

    exported = site.run("export").stdout
    assert "KEY: ${SERVER_CLI_IMPORT_KEY}" in exported
    assert "s3cret" not in exported + imported.stdout

    mistyped = site.run("apply", "-", input=exported.replace("command: never-started", "comand: other"))
    line = exported[: exported.index("never-started")].count("\n") + 1
    assert (mistyped.returncode, f"Line {line}, servers.cli-import.comand: " in mistyped.stderr) == (1, True)

    applied = site.run(
        "apply", "-", input=exported.replace("never-started", "other"), env={"SERVER_CLI_IMPORT_KEY": "k"}
    )
    assert applied.stdout.endswith("Applied: 0 added, 1 changed, 0 deleted.\n"), applied.stdout + applied.stderr
    [server] = site.api.get("/api/mcp-server?keyword=cli-import").json()["items"]
    assert server["command"] == "other"


def test_with_a_key_apply_works_over_http_and_tells_drift_from_errors(site, tmp_path):
    remote = {"INTERLOCK_KEY": site.admin_key, "INTERLOCK_HOME": str(tmp_path / "none"), "CI_PORT": "1"}
    text = "version: 1\nservers:\n  over-http:\n    {name: H, transport: sse, enabled: false,\n"
    text += "     endpoint: 'http://127.0.0.1:${CI_PORT}/sse'}\n"

    def apply(*options, **variables):
        return site.run("apply", "-", *options, input=text, env=remote | variables)

    drifted, unset = apply("--dry-run", "--exit-code"), apply("--dry-run", "--exit-code", CI_PORT="")
    assert (drifted.returncode, "+ endpoint: http://127.0.0.1:1/sse" in drifted.stdout) == (3, True)
    assert (unset.returncode, unset.stderr.startswith("Line 5, servers.over-http.endpoint: Set")) == (1, True)
    assert "INTERLOCK_KEY was refused" in apply(INTERLOCK_KEY="ilk_wrong").stderr
    assert apply().stdout.endswith("Applied: 1 added, 0 changed, 0 deleted.\n")
    assert "  over-http:\n" in site.run("export", env=remote).stdout
    assert not (tmp_path / "none").exists()
