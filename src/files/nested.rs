//! The types within a nested Arrow type.

use arrow_schema::{DataType, FieldRef};

/// Returns the fields directly within a nested type, or none for any other type.
pub fn child_fields(data_type: &DataType) -> Vec<FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) | Map(item, _) => {
            vec![item.clone()]
        }
        Struct(fields) => fields.to_vec(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.clone()).collect(),
        RunEndEncoded(ends, values) => vec![ends.clone(), values.clone()],
        _ => vec![],
    }
}

/// Applies `change` to each leaf of a type, where a leaf is any type but a list, map or struct. List views become
/// lists.
pub fn map_leaf_types(data_type: &DataType, change: fn(&DataType) -> DataType) -> DataType {
    use DataType::*;
    let field =
        |field: &FieldRef| field.as_ref().clone().with_data_type(map_leaf_types(field.data_type(), change)).into();
    match data_type {
        List(item) | ListView(item) => List(field(item)),
        LargeList(item) | LargeListView(item) => LargeList(field(item)),
        FixedSizeList(item, length) => FixedSizeList(field(item), *length),
        Map(entries, is_sorted) => Map(field(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(field).collect::<Vec<FieldRef>>().into()),
        leaf => change(leaf),
    }
}
