//! Result files in an S3 bucket.

use super::{Files, blocks};
use crate::model::{Error, Result, Timestamp};
use futures_util::{StreamExt, TryStreamExt, future, stream};
use object_store::Error::{Generic, NotFound};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ClientConfigKey, MultipartUpload, ObjectStore, ObjectStoreExt, path::Path};
use std::{io::Read, ops::Range, sync::Arc};
use tokio::runtime::Runtime;

/// S3 takes at most 10,000 parts, so they grow by this much after each thousand. That reaches 429 GiB.
const PART_BYTES: u64 = 8 << 20;
const READ_BYTES: u64 = 4 << 20;
/// The client's own 30 s would cover a whole part, which a slow or shared uplink could then never send.
const LONGEST_UPLOAD: &str = "10min";

#[derive(Clone)]
pub(super) struct S3(Arc<Bucket>);

struct Bucket {
    place: String,
    prefix: Path,
    store: AmazonS3,
    /// The same, with more time for each request.
    uploader: AmazonS3,
    /// Taken only on drop.
    runtime: Option<Runtime>,
}

impl S3 {
    /// The key comes from the environment or not at all: given none, the client would ask the cloud's metadata service.
    pub fn new(place: &str, environment: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name| environment(name).filter(|value| !value.is_empty());
        let (Some(key), Some(secret)) = (variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")) else {
            return Err(Error::invalid(format!("to reach {place}, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")));
        };
        let path = place.trim_start_matches("s3://");
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        let mut builder =
            AmazonS3Builder::new().with_bucket_name(bucket).with_access_key_id(key).with_secret_access_key(secret);
        if let Some(token) = variable("AWS_SESSION_TOKEN") {
            builder = builder.with_token(token);
        }
        if let Some(region) = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")) {
            builder = builder.with_region(region);
        }
        if let Some(endpoint) =
            ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"].into_iter().find_map(variable)
        {
            builder = builder.with_allow_http(endpoint.starts_with("http://")).with_endpoint(endpoint);
        }
        // This fails only if the program has chosen a provider already, which then serves.
        #[expect(deprecated, reason = "ring is the provider that Towpath is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let refuse = |error: &dyn std::error::Error| Error::invalid(format!("cannot use {place}: {error}"));
        let store = builder.clone().build().map_err(|error| refuse(&error))?;
        let uploader = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), LONGEST_UPLOAD);
        let uploader = uploader.build().map_err(|error| refuse(&error))?;
        let prefix = Path::parse(prefix).map_err(|error| refuse(&error))?;
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).thread_name("towpath-s3").enable_all().build();
        let runtime = Some(runtime.map_err(|error| refuse(&error))?);
        Ok(Self(Arc::new(Bucket { place: place.to_owned(), prefix, store, uploader, runtime })))
    }
}

impl Bucket {
    fn path(&self, key: &str) -> Path {
        self.prefix.parts().chain(key.split('/').map(Into::into)).collect()
    }

    fn run<T>(&self, action: &str, work: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        let message = |error: &dyn std::fmt::Display| format!("cannot {action} in {}: {error}", self.place);
        let runtime = self.runtime.as_ref().ok_or_else(|| Error::failed(message(&"it is closed")))?;
        runtime.block_on(work).map_err(|error| match error {
            Generic { .. } => Error::unavailable(message(&error)),
            _ => Error::failed(message(&error)),
        })
    }

    fn upload(&self, upload: &mut dyn MultipartUpload, mut part: Vec<u8>, source: &mut dyn Read) -> Result<u64> {
        let (mut size, mut parts) = (0, 0);
        while !part.is_empty() {
            (size, parts) = (size + part.len() as u64, parts + 1);
            self.run("store a file", async { upload.put_part(part.into()).await })?;
            part = blocks::next(source, PART_BYTES * (1 + parts / 1000))?;
        }
        self.run("store a file", upload.complete()).map(|_| size)
    }
}

/// Dropping a runtime in the plain way panics inside another.
impl Drop for Bucket {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Files for S3 {
    fn put(&self, key: &str, source: &mut dyn Read) -> Result<u64> {
        let (bucket, path) = (&self.0, self.0.path(key));
        let first = blocks::next(source, PART_BYTES)?;
        let size = first.len() as u64;
        if size < PART_BYTES {
            return bucket.run("store a file", bucket.uploader.put(&path, first.into())).map(|_| size);
        }
        let mut upload = bucket.run("store a file", bucket.uploader.put_multipart(&path))?;
        bucket.upload(&mut *upload, first, source).inspect_err(|_| drop(bucket.run("clean up", upload.abort())))
    }

    fn open(&self, key: &str, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let (bucket, path) = (self.0.clone(), self.0.path(key));
        // S3 refuses a range that starts at the end, so the end has to be told from a short block.
        let mut ended = false;
        blocks::reader(range, move |left| {
            if ended {
                return Ok(bytes::Bytes::new());
            }
            let wanted = left.start..left.end.min(left.start.saturating_add(READ_BYTES));
            let block = bucket.run("read a file", bucket.store.get_range(&path, wanted))?;
            ended = (block.len() as u64) < READ_BYTES;
            Ok(block)
        })
    }

    fn list(&self, group: &str) -> Result<Vec<(String, Timestamp)>> {
        let describe = |object: object_store::ObjectMeta| {
            let key = format!("{group}/{}", object.location.filename().unwrap_or_default());
            (key, Timestamp::from_millis(object.last_modified.timestamp_millis()))
        };
        self.0.run("list files", self.0.store.list(Some(&self.0.path(group))).map_ok(describe).try_collect())
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        let paths: Vec<_> = keys.iter().map(|key| Ok(self.0.path(key))).collect();
        let deleted = self.0.store.delete_stream(stream::iter(paths).boxed());
        // Amazon's S3 deletes a missing object without complaint, but not all of its likenesses do.
        let deleted = deleted.filter(|result| future::ready(!matches!(result, Err(NotFound { .. }))));
        self.0.run("delete files", deleted.try_for_each(|_| future::ok(())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    /// A bucket on loopback that gives these answers, each a status and a body, and then goes.
    fn answering(answers: Vec<(u16, String)>) -> S3 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for ((status, body), stream) in answers.into_iter().zip(listener.incoming()) {
                let (mut stream, length) = (stream.unwrap(), body.len());
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
                    .unwrap();
            }
        });
        let environment = |name: &str| match name {
            "AWS_ENDPOINT_URL" => Some(endpoint.clone()),
            _ => name.contains("KEY").then(|| "test".into()),
        };
        S3::new("s3://bucket/prefix", environment).unwrap()
    }

    #[test]
    fn a_listing_is_whole_across_empty_pages_and_passing_errors() {
        let file = |name| format!("<Contents><Key>prefix/7/{name}</Key><Size>1</Size>{WRITTEN}</Contents>");
        const WRITTEN: &str = "<LastModified>2030-01-01T00:00:00Z</LastModified>";
        const MORE: &str = "<NextContinuationToken>more</NextContinuationToken>";
        let page = |content: &str| (200, format!("<ListBucketResult>{content}</ListBucketResult>"));
        let bucket = answering(vec![page(&(file("a") + MORE)), page(MORE), (503, String::new()), page(&file("b"))]);
        assert!(bucket.list("7").unwrap().into_iter().map(|(key, _)| key).eq(["7/a", "7/b"]));
    }

    #[test]
    fn deleting_what_is_gone_is_no_error_and_being_forbidden_to_is() {
        let bucket = answering(vec![(404, String::new()), (403, String::new())]);
        bucket.delete(&["7/a".into()]).unwrap();
        bucket.delete(&["7/a".into()]).unwrap_err();
    }
}
