from auditlog.admin import LogEntry
from django.contrib import admin

from apps.audit.admin import call_log as call_log
from apps.audit.admin import change_log as change_log

admin.site.unregister(LogEntry)
