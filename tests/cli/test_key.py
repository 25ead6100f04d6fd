def test_only_the_key_is_printed_and_it_acts_as_its_user(site):
    site.make_user("key-owner")
    result = site.run("key", "create", "--user", "key-owner", "--name", "Laptop")
    (key,) = result.stdout.splitlines()
    assert [found["name"] for found in site.client_for(key).get("/api/key").json()["items"]] == ["Laptop", "tests"]
    assert site.client_for(key).get("/api/user").status_code == 403


def test_an_agent_key_opens_the_mcp_endpoint_and_not_rest(site):
    client = site.client_for(site.run("key", "create", "--user", "admin", "--agent", "sample").stdout.strip())
    tools = client.post("/mcp/rpc", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).json()["result"]["tools"]
    assert "math_add" in [tool["name"] for tool in tools]
    assert client.get("/api/agent").status_code in (401, 403)


def test_an_unknown_agent_is_named_and_no_key_is_printed(site):
    result = site.run("key", "create", "--user", "admin", "--agent", "nobody")
    assert (result.returncode, result.stdout) == (1, "")
    assert "'nobody'" in result.stderr


def test_a_mistyped_home_is_not_turned_into_an_installation(site, tmp_path):
    result = site.run("key", "create", "--user", "admin", env={"INTERLOCK_HOME": str(tmp_path)})
    assert result.returncode == 1
    assert "holds no installation" in result.stderr
    assert not (tmp_path / "postgres").exists()


def test_a_database_that_is_not_upgraded_yet_gets_one_sentence(site):
    site.sql("CREATE DATABASE not_upgraded")
    address = site.database_url.replace("/interlock?", "/not_upgraded?")
    done = site.run("key", "create", "--user", "admin", env={"DATABASE_URL": address})
    site.sql("DROP DATABASE not_upgraded")
    assert done.returncode == 1
    assert done.stderr == "This database is empty or from an earlier version. Start Interlock once, then try again.\n"
