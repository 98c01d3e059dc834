"""Made-up arguments for a tool, which has only its schema to go by."""

from typing import Any

from griot.notifications.clock import now


def example_of(schema: Any) -> Any:
    """The least that a JSON Schema with no references asks for, unless it has an example of its own."""
    if not isinstance(schema, dict):  # True, for anything.
        return "sample"
    if given := schema.get("examples") or schema.get("enum"):
        return given[-1]
    if "anyOf" in schema:
        return example_of(schema["anyOf"][0])
    match schema.get("type"):
        case "object":
            return {
                name: example_of(schema.get("properties", {}).get(name))
                for name in schema.get("required", ())
            }
        case "array":
            items = [example_of(schema.get("items"))] * schema.get("minItems", 0)
            return [f"{each} {n}" if each == "sample" else each for n, each in enumerate(items, 1)]
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "boolean":
            return True
    by_format = {"date": f"{now():%F}", "date-time": f"{now():%FT%H:%MZ}", "time": "09:00"}
    return schema.get("const", by_format.get(schema.get("format", ""), "sample"))
