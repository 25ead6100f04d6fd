import pytest

from apps.automations.models import Automation
from apps.manifests import exporter, format, reconciler
from apps.manifests.errors import Invalid


def apply(automations, **options):
    return reconciler.apply(format.parse({"version": 1, "automations": automations}), {}, **options)


def test_an_export_names_the_owner_has_no_address_and_applies_again(automate):
    automate(cron="0 2 * * *", timeZone="Asia/Tokyo", webhook=True)
    exported = exporter.configuration()["automations"]
    entry = {"agent": "clerk", "message": "Go.", "cron": "0 2 * * *", "timeZone": "Asia/Tokyo", "webhook": True}
    assert exported == {"ana/Nightly": entry}
    assert (apply(exported).changes, bool(Automation.objects.get().webhook_digest)) == ([], True)
    apply({}, prune=True)
    outcome = apply(exported)
    assert [(change.sign, change.entry) for change in outcome.changes] == [("+", "automations.ana/Nightly")]
    assert "no webhook address yet" in outcome.notes[0]
    assert Automation.objects.get().next_run_at.hour == 17


def test_an_operator_applies_and_prunes_only_their_own(automate, make_user):
    automate()
    operator, entry = make_user("op", is_operator=True), {"agent": "clerk", "message": "Go."}
    for key in ("ana/Nightly", "ana/New", "nobody/New"):
        with pytest.raises(Invalid, match="Only a superuser"):
            apply({key: entry}, user=operator)
    apply({"op/Mine": entry}, user=operator, prune=True)
    assert sorted(exporter.configuration()["automations"]) == ["ana/Nightly", "op/Mine"]
    assert "automations" not in exporter.configuration(operator)


def test_each_mistake_in_an_entry_is_named(agent):
    entry = {"agent": "clerk", "message": "Go."}
    with pytest.raises(Invalid) as refusal:
        apply({"Nightly": entry, "bob/n": entry, "ana/n": entry | {"timeZone": "Mars"}, "ana/m": {"message": "Go."}})
    expected = ["owner first", "no user “bob”", "timeZone: There is no such", "agent: Choose an agent"]
    for words, problem in zip(expected, refusal.value.problems, strict=True):
        assert words in str(problem)
