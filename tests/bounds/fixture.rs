//! Tables of inputs and outputs that were computed to 50 digits. The first row of each names its columns.

use serde_json::Value;

pub struct Case {
    table: String,
    columns: Vec<Value>,
    row: Vec<Value>,
}

pub fn cases(table: &str) -> Vec<Case> {
    let files = [include_str!("discrete.json"), include_str!("continuous.json")];
    let tables = files.map(|file| serde_json::from_str::<Value>(file).unwrap());
    let rows = tables.iter().find_map(|tables| tables[table].as_array()).expect(table);
    let list = |row: &Value| row.as_array().unwrap().clone();
    rows[1..]
        .iter()
        .map(|row| Case { table: table.into(), columns: list(&rows[0]), row: list(row) })
        .collect()
}

impl Case {
    fn find(&self, name: &str) -> Option<&Value> {
        self.columns.iter().position(|column| column == name).map(|column| &self.row[column])
    }

    pub fn optional(&self, name: &str) -> Option<f64> {
        self.find(name)?.as_f64()
    }

    pub fn get(&self, name: &str) -> f64 {
        self.optional(name).expect(name)
    }

    pub fn count(&self, name: &str) -> Option<usize> {
        Some(self.find(name)?.as_u64()? as usize)
    }

    pub fn list(&self, name: &str) -> Vec<f64> {
        serde_json::from_value(self.find(name).expect(name).clone()).unwrap()
    }

    #[track_caller]
    pub fn check(&self, name: &str, found: f64) {
        let expected = self.get(name);
        let close = (found - expected).abs() <= 1e-12 * expected.abs();
        assert!(close, "{}: {name} is {found:e}, not {expected:e}, for {:?}", self.table, self.row);
    }
}
