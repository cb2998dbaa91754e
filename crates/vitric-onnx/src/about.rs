//! The fields of a model that compiling does not need. They are decoded on request, and their text need not be UTF-8.

use bytes::Bytes;
use prost::Message;

use crate::Model;
use crate::error::{Result, invalid};

#[derive(Message)]
pub struct About {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(bytes = "bytes", tag = "2")]
    pub producer: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub domain: Bytes,
    #[prost(int64, tag = "5")]
    pub version: i64,
    #[prost(bytes = "bytes", tag = "6")]
    pub description: Bytes,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<AboutGraph>,
    #[prost(message, repeated, tag = "14")]
    pub properties: Vec<Property>,
}

#[derive(Message)]
pub struct AboutGraph {
    #[prost(bytes = "bytes", tag = "2")]
    pub name: Bytes,
    #[prost(bytes = "bytes", tag = "10")]
    pub description: Bytes,
}

#[derive(Message)]
pub struct Property {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

impl Model {
    pub fn about(&self) -> Result<About> {
        Ok(About::decode(self.content.clone())
            .map_err(|error| invalid!("the model's metadata is damaged ({error})"))?)
    }
}
