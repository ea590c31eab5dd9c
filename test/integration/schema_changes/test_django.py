"""A sink on a whole schema follows the migrations that Django generates, with no command typed."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from rig.mirror import assert_holds
from schema_changes.django_project import DjangoProject

SECRET = "s3cret"
EXCLUDED = ["password", "card", "card_number"]

PRIMARY_KEYS = """
    SELECT table_name, column_name
    FROM information_schema.table_constraints NATURAL JOIN information_schema.key_column_usage
    WHERE table_schema = 'public' AND constraint_type = 'PRIMARY KEY'
"""

MODELS = """
    from django.db import models

    class Customer(models.Model):
        name = models.CharField(max_length=20)
        card = models.CharField(max_length=20)
        # more fields of customers

    class Product(models.Model):
        sku = models.CharField(max_length=20)
        price = models.IntegerField()
        upc = models.BigIntegerField(unique=True)

    class Order(models.Model):
        customer = models.ForeignKey(Customer, models.CASCADE)
        number = models.IntegerField()
        note = models.TextField(null=True)
        # more about orders
"""

TAG = """
class Tag(models.Model):
    label = models.SlugField()
"""

FIRST_ROWS = f"""
    user = User.objects.create(username="ann", password="{SECRET}")
    user.groups.add(Group.objects.create(name="staff"))
    for n in range(1, 6):
        customer = Customer.objects.create(name=f"customer {{n}}", card="{SECRET}")
        Order.objects.create(customer=customer, number=n)
        Product.objects.create(sku=f"sku-{{n}}", price=n, upc=4000 + n)
"""


@dataclass
class Release:
    """`operation` is what makemigrations must report, and `writes` runs after the migration."""

    operation: str
    edits: dict[str, str]
    writes: str
    answers: str = ""


RELEASES = [
    Release(
        "Add field country to customer",
        {"# more fields of customers": 'country = models.CharField(max_length=2, default="NZ")'},
        'Customer.objects.filter(pk=1).update(country="FR")',
    ),
    Release(
        "Rename field name on customer to full_name",
        {"name = ": "full_name = "},
        f'Customer.objects.create(full_name="Bo", card="{SECRET}")',
        answers="y\n",
    ),
    Release(
        "Rename field card on customer to card_number",
        {"card = ": "card_number = "},
        f'Customer.objects.filter(pk=2).update(card_number="{SECRET} too")',
        answers="y\n",
    ),
    Release(
        "Alter field price on product",
        {"IntegerField()\n    upc": "DecimalField(max_digits=8, decimal_places=2)\n    upc"},
        'Product.objects.filter(pk=1).update(price="1.25")',
    ),
    Release(
        "Alter field note on order",
        {"TextField(null=True)": 'TextField(default="none")'},
        "Order.objects.create(customer_id=1, number=6)",
    ),
    Release(
        "Add field tags to order",
        {
            "class Order(": f"{TAG}\nclass Order(",
            "# more about orders": "tags = models.ManyToManyField(Tag)\n    # more about orders",
        },
        """
        tags = Tag.objects.bulk_create([Tag(label="gift"), Tag(label="rush")])
        for order in Order.objects.all():
            order.tags.set(tags)
        """,
    ),
    Release(
        "Alter unique_together for order",
        {"# more about orders": 'class Meta:\n        unique_together = [("customer", "number")]'},
        "Customer.objects.get(pk=3).delete()",
    ),
    Release(
        "Rename model Order to Purchase",
        {"class Order(": "class Purchase("},
        "Purchase.objects.create(customer_id=2, number=7).tags.add(1)",
        answers="y\n",
    ),
    Release(
        "Alter field id on customer",
        {"    full_name = ": "    id = models.BigAutoField(primary_key=True)\n    full_name = "},
        f'Customer.objects.create(pk=2**40, full_name="Cy", card_number="{SECRET}")',
    ),
    # The primary key moves to another column, and its own is dropped.
    Release(
        "Remove field id from product",
        {"sku = models.CharField(": "sku = models.CharField(primary_key=True, "},
        """
        Product.objects.get(pk="sku-2").delete()
        Product.objects.create(sku="sku-6", price=6, upc=4006)
        """,
    ),
    # It moves again, and both columns stay. Django can do that only in alphabetical order.
    Release(
        "Alter field upc on product",
        {
            "sku = models.CharField(primary_key=True, ": "sku = models.CharField(",
            "BigIntegerField(unique=True)": "BigIntegerField(primary_key=True)",
        },
        'Product.objects.filter(pk=4003).update(sku="sku-4")',
    ),
    Release(
        "Remove field card_number from customer",
        {"    card_number = models.CharField(max_length=20)\n": ""},
        'Customer.objects.filter(pk=4).update(full_name="Di")',
    ),
    Release(
        "Delete model Tag",
        {TAG: "", "    tags = models.ManyToManyField(Tag)\n": ""},
        "Purchase.objects.get(number=7).delete()",
    ),
]


@pytest.fixture
def project(db, tmp_path):
    """Connects as an ordinary role, which has no right to any sink."""
    server, role = db.server, db.create_role("app").role
    db.sql(f"GRANT CREATE ON SCHEMA public TO {role}")
    database = {"HOST": str(server.directory), "PORT": server.port, "NAME": db.name, "USER": role}
    with DjangoProject(tmp_path, database) as project:
        yield project


def test_mirrors_stay_equal_through_a_projects_life(db, kafka, project):
    options = {
        "envelope": "upsert",
        "topic": db.topic("{table}"),
        "columns.exclude": "password,card",
    }
    sink = db.create_sink("public.*", options)

    def assert_table_equal(table, key, topic):
        rows = [
            {column: value for column, value in row.items() if column not in EXCLUDED}
            for row in db.rows_as_json(table)
        ]
        assert_holds(kafka, topic, rows, key)

    def assert_equal():
        sink.flush()
        assert sink.health()["healthy"], sink.health()
        keys = dict(db.rows(PRIMARY_KEYS))
        topics = {table["source"]: table["topic"] for table in sink.view("tables")}
        assert topics.keys() == keys.keys()
        with ThreadPoolExecutor() as pool:
            list(pool.map(assert_table_equal, keys, keys.values(), map(topics.get, keys)))

    project.write_models(MODELS)
    project.manage(["makemigrations"], ["migrate"])
    project.shell(FIRST_ROWS)
    assert_equal()

    for release in RELEASES:
        project.edit_models(release.edits)
        output = project.manage(["makemigrations"], ["migrate"], answers=release.answers)
        assert release.operation in output
        project.shell(release.writes)
        assert_equal()
    assert set(sink.verify()) == {(0, 0, 0)}

    # Backwards: the deleted tables come back empty.
    project.manage(["migrate", "shop", f"{len(RELEASES):04}"])
    assert_equal()

    project.manage(["migrate"], ["flush", "--no-input"])
    assert db.value("SELECT count(*) FROM shop_customer") == 0
    assert_equal()

    topics = [topic for topic in kafka.topics() if topic.startswith(db.topic(""))]
    assert [m for topic in topics for m in kafka.read(topic) if SECRET in repr(m)] == []
