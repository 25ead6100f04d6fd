from django.urls import path

from apps.core.rest.viewsets import Router
from apps.workspaces import api, pages

router = Router()
router.register("workspace", api.WorkspaceViewSet)
router.register("task-type", api.TaskTypeViewSet)
router.register("task", api.TaskViewSet)

urlpatterns = [
    *router.urls,
    path("tasks", pages.task_list, name="tasks"),
    path("tasks/new", pages.new_task, name="new-task"),
    path("tasks/<int:pk>", pages.task_detail, name="task"),
]
