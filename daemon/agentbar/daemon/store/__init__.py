"""The facts: schema, migrations, backup, salvage and forgetting."""
