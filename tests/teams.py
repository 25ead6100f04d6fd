"""A scripted model that plays several agents at once, each by the task that it was given."""

from tests.scripted_model import call


def ask(code, message):
    return call(f"ask_{code}", {"message": message})


def play(model, tasks):
    """`tasks` has the replies to each message, in order. After those, the model repeats its last results."""

    def respond(request):
        replies = tasks.get(request.text, [])
        asked_at = max(index for index, said in enumerate(request.messages) if said.role == "user" and said.texts)
        step = sum(said.role == "assistant" for said in request.messages[asked_at:])
        return replies[step] if step < len(replies) else " | ".join(each.text for each in request.results) or "Done."

    model.respond(respond)
