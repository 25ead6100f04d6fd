from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from rest_framework import serializers

from apps.core.rest.filters import IdFilter
from apps.core.rest.serializers import ModelSerializer
from apps.core.rest.viewsets import ModelViewSet
from apps.turns.budgets import actions
from apps.turns.budgets.models import AMOUNT_ERRORS, HOLDERS, Budget, with_spent
from apps.turns.budgets.unpriced import Unpriced


class BudgetSerializer(ModelSerializer):
    spent = serializers.FloatField(read_only=True, help_text="In the present day or month, which are UTC's.")
    renews_at = serializers.DateTimeField(read_only=True)
    unpriced_model_ids = serializers.SerializerMethodField(
        help_text="Models with no known price. What this budget covers is refused on them."
    )

    class Meta:
        model = Budget
        fields = [
            *("id", "amount", "period", *HOLDERS, "spent", "renews_at", "unpriced_model_ids"),
            *("created_at", "updated_at"),
        ]
        extra_kwargs = {"amount": {"error_messages": AMOUNT_ERRORS}}

    def get_unpriced_model_ids(self, budget: Budget) -> list[int]:
        return [card.pk for card in self.context["unpriced"].under([budget])]

    def store(self, instance: Budget) -> None:
        actions.save_budget(instance, actor=self.context["request"].user)


class BudgetFilter(filters.FilterSet):
    userId = IdFilter("user")
    groupId = IdFilter("group")
    agentId = IdFilter("agent")

    class Meta:
        model = Budget
        fields = ["period"]


class BudgetViewSet(ModelViewSet):
    """Each names exactly one user, group or agent. Operators set them, and everyone sees those that cover them."""

    queryset = Budget.objects.all()
    serializer_class = BudgetSerializer
    filterset_class = BudgetFilter
    search_fields = ["user__username", "group__name", "agent__name"]
    open_actions = frozenset({"list", "retrieve"})

    def get_queryset(self) -> QuerySet[Budget]:
        budgets: Any = super().get_queryset()
        sees_all = getattr(self, "swagger_fake_view", False) or self.user.has_perm("budgets.view_budget")
        return budgets if sees_all else budgets.applying_to(self.user)

    def get_serializer_context(self) -> dict[str, Any]:
        return {**super().get_serializer_context(), "unpriced": Unpriced()}

    def paginate_queryset(self, queryset: Any) -> Any:
        return with_spent(super().paginate_queryset(queryset))

    def perform_destroy(self, instance: Budget) -> None:
        actions.delete_budget(instance, actor=self.user)
