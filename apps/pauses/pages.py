from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe


@login_required
@require_safe
@never_cache
def banner(request: HttpRequest) -> HttpResponse:
    """For a page that is open already."""
    return render(request, "pauses/banner.html")
