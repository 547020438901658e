//! The types within a nested Arrow type.

use arrow_schema::{DataType, FieldRef};

/// The fields of a list, map or struct.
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

/// The same type with `change` applied to each type within it that is no list, map or struct. Views of lists become lists.
pub fn with_leaves(data_type: &DataType, change: fn(&DataType) -> DataType) -> DataType {
    use DataType::*;
    let field = |field: &FieldRef| field.as_ref().clone().with_data_type(with_leaves(field.data_type(), change)).into();
    match data_type {
        List(item) | ListView(item) => List(field(item)),
        LargeList(item) | LargeListView(item) => LargeList(field(item)),
        FixedSizeList(item, length) => FixedSizeList(field(item), *length),
        Map(entries, is_sorted) => Map(field(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(field).collect::<Vec<FieldRef>>().into()),
        leaf => change(leaf),
    }
}
