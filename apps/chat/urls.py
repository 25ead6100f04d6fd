from django.urls import path

from apps.chat.api import SessionViewSet
from apps.chat.demonstration import DemonstrationView
from apps.chat.one_shot import ChatEventsView, ChatView
from apps.chat.pages import chat_page, tool_arguments
from apps.core.rest.viewsets import Router

router = Router()
router.register("session", SessionViewSet)

urlpatterns = [
    *router.urls,
    path("api/chat", ChatView.as_view(), name="api-chat"),
    path("api/chat/events", ChatEventsView.as_view(), name="api-chat-events"),
    path("api/demonstration", DemonstrationView.as_view(), name="api-demonstration"),
    path("chat", chat_page, name="chat"),
    path("chat/<uuid:session_id>", chat_page, name="chat-session"),
    path("chat/<uuid:session_id>/arguments/<int:seq>", tool_arguments, name="chat-arguments"),
]
