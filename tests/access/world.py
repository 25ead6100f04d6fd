"""One of everything, for the access table's addresses to name."""

from datetime import timedelta

from django.contrib.contenttypes.models import ContentType
from django.utils import timezone

from apps.accounts.models import Group, GroupMapping, Key, User
from apps.agents.models import Agent
from apps.approvals.models import Approval, Grant
from apps.attachments import actions as attachments
from apps.audit.models import Change
from apps.automations.models import Automation
from apps.knowledge.models import Document, KnowledgeBase, Upload
from apps.notifications.models import Delivery, Webhook
from apps.pauses.models import Pause
from apps.policies.models import Policy
from apps.providers.models import ModelCard
from apps.questions.models import Question
from apps.servers.models import McpServer, OAuthEntry, Tool
from apps.turns import actions as turn_actions
from apps.turns.budgets.models import Budget
from apps.turns.models import DailyUsage, Session
from apps.turns.prompt import Prompt
from apps.workspaces.models import Task, TaskType, Workspace
from tests.audit.records import record

SECRET = "canary-secret-0123456789"
PRIVATE = "canary-private"
AWAITING = "canary-awaiting"
# Who may find each of these in a reply.
CANARIES = {
    SECRET: set(),
    PRIVATE: {"owner", "auditor", "superuser"},
    AWAITING: {"owner", "auditor", "superuser", "approver"},
}


def build(owner, folder, url):
    """Returns ids by name. `url` is a server of the test's own, which stands in for every outside address."""
    group = Group.objects.create(name="Finance")
    owner.groups.add(group)
    model = ModelCard.objects.create(name="m", provider="openai-compatible", model="m", base_url=url, api_key=SECRET)
    agent = Agent.objects.create(name="Payer", code="payer", model=model)
    agent.groups.add(group)
    key = Key(name="spare", user=owner)
    key.generate()
    key.save()
    webhook = Webhook.objects.create(name="w", url=f"{url}/{SECRET}", secret=SECRET)
    things = {
        "group": group,
        "model": model,
        "agent": agent,
        "key": key,
        "webhook": webhook,
        "user": User.objects.create(username="someone", password=SECRET),
        "user_type": ContentType.objects.get_for_model(User),
        "mapping": GroupMapping.objects.create(provider_group="fin", group=group),
        "delivery": Delivery.objects.create(webhook=webhook, title="t"),
        "policy": Policy.objects.create(tool_name="*", effect="APPROVAL"),
        "change": Change.objects.get_for_object(agent).first(),
        **servers(owner, url),
        **knowledge(),
        **workspace(owner, group, folder),
        **conversation(owner, agent),
    }
    things["automation"] = Automation.objects.create(name="a", user=owner, agent=agent, message=PRIVATE, webhook=True)
    things["budget"] = Budget.objects.create(amount=100, period="month", user=owner)
    things["pause"] = Pause.objects.create(reason="Unbound.", server=things["stdio_server"])
    things["grant"] = Grant.objects.create(user=owner, agent=agent, tool=things["tool"], approval_id=1)
    return {name: thing.pk for name, thing in things.items()}


def servers(owner, url):
    http = {"transport_type": 2, "endpoint": url, "headers": {"X-Extra": SECRET}}
    server = McpServer.objects.create(name="http", code="http", auth_type=2, auth_config={"token": SECRET}, **http)
    oauth = McpServer.objects.create(name="oauth", code="oauth", auth_type=4, **http)
    stdio = {"transport_type": 3, "command": "never-started", "env_vars": {"TOKEN": SECRET}, "enabled": False}
    return {
        "server": server,
        "oauth_server": oauth,
        "stdio_server": McpServer.objects.create(name="stdio", code="stdio", **stdio),
        "tool": Tool.objects.create(server=server, name="pay", wire_name="http__pay", input_schema={"type": "object"}),
        "connection": OAuthEntry.objects.create(
            key="k", kind=OAuthEntry.TOKENS, server=oauth, user=owner, value=SECRET
        ),
    }


def knowledge():
    base = KnowledgeBase.objects.create(name="Handbook")
    document = Document.objects.create(knowledge_base=base, name="a.md", uploaded_at=timezone.now())
    Upload.objects.create(document=document, content=b"text", live=True)
    return {"base": base, "document": document}


def workspace(owner, group, folder):
    place = Workspace.objects.create(name="Jobs", path=str(folder))
    place.groups.add(group)
    kind = TaskType.objects.create(workspace=place, name="never run", argv=["true"])
    task = Task.objects.create(
        workspace=place,
        task_type=kind,
        argv=kind.argv,
        timeout_seconds=1,
        max_log_bytes=1,
        submitter=owner,
        status="succeeded",
        artifacts=[{"name": "out.txt", "size": 0, "sha256": ""}],
    )
    (folder / task.folder).mkdir(parents=True)
    (folder / task.folder / "out.txt").touch()
    return {"workspace": place, "task_type": kind, "task": task}


def conversation(owner, agent):
    session = Session.objects.create(user=owner, agent=agent, title=PRIVATE)
    turn_actions.accept_turn(session, Prompt(PRIVATE))
    turn_actions.cancel_session(session)
    call = record(owner, agent_id=agent.pk, status="unknown", arguments=f'{{"a":"{PRIVATE}"}}', result=f'"{PRIVATE}"')
    held = record(owner, agent_id=agent.pk, status="pending_approval", arguments=f'{{"a":"{AWAITING}"}}', result="")
    approval = Approval.objects.create(
        record=held,
        call_id=held.call_id,
        cause="default",
        requester_id=owner.pk,
        expires_at=timezone.now() + timedelta(days=1),
    )
    approval.sign_offs.create(party="requester")
    asked = {"mode": "form", "message": "Sure?", "round": 1, "expires_at": approval.expires_at}
    question = Question.objects.create(record=call, call_id=call.call_id, requester_id=owner.pk, **asked)
    usage = DailyUsage.objects.create(day=timezone.now().date(), user_id=owner.pk, agent_id=agent.pk, tokens=1, cost=0)
    file = attachments.store(b"text", owner_id=owner.pk, name=PRIVATE, media_type="text/plain", session_id=session.pk)
    made = {"session": session, "usage": usage, "call": call, "approval": approval, "question": question}
    return made | {"attachment": file}
