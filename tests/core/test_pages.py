import pytest


@pytest.mark.django_db
def test_the_admin_sends_strangers_to_the_one_login_page(client):
    response = client.get("/admin/login/?next=/admin/")
    assert response.url == "/login?next=/admin/"


def test_the_admin_opens_for_staff_with_a_content_security_policy(client, make_user):
    client.force_login(make_user(is_operator=True))
    response = client.get("/admin/")
    assert response.status_code == 200
    assert "default-src 'self'" in response["Content-Security-Policy"]


def test_the_api_docs_load_nothing_from_other_hosts(client, static_files):
    response = client.get("/api/docs")
    assert response.status_code == 200
    assert b"https://" not in response.content
    assert client.get("/static/interlock/base.css").status_code == 200


@pytest.mark.django_db
def test_healthz_names_the_part_that_does_not_answer(client):
    response = client.get("/healthz")
    assert (response.status_code, response.json()["failing"]) == (503, ["worker"])
