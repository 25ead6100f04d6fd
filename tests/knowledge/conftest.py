import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.knowledge import actions, indexer, reader
from apps.knowledge.extraction import Chunk, Extracted
from apps.knowledge.models import EmbeddingModel, KnowledgeBase
from apps.knowledge.tasks import index_documents


@pytest.fixture
def base(db):
    return KnowledgeBase.objects.create(name="Handbook", embedding_model=EmbeddingModel.ENGLISH)


@pytest.fixture
def upload(base):
    def queue(name, content, to=base):
        return actions.upload(to, SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content))

    return queue


@pytest.fixture
def add(upload):
    """Upload a file and index it, as a worker would."""

    def upload_and_index(*arguments, **options):
        document = upload(*arguments, **options)
        index_documents()
        document.refresh_from_db()
        return document

    return upload_and_index


@pytest.fixture
def reader_in_process(monkeypatch):
    """The same reader, without the third of a second that starting its process takes for each file."""

    def extract(content, suffix):
        found = reader.read(content, suffix)
        return Extracted(found.get("title", ""), [Chunk(**passage) for passage in found["passages"]], "")

    monkeypatch.setattr(indexer, "extract", extract)
