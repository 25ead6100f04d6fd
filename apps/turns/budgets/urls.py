from apps.core.rest.viewsets import Router
from apps.turns.budgets.api import BudgetViewSet

router = Router()
router.register("budget", BudgetViewSet)

urlpatterns = router.urls
