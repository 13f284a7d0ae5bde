//! Clients that send too much, too slowly, or nonsense.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::site::Site;
use crate::support::peers::eventually;
use crate::yarn::Class;

/// What the server says before it closes the connection.
async fn last_words(site: &Site, bytes: &[u8]) -> String {
    let (mut stream, mut said) =
        (TcpStream::connect(site.ports.clients).await.unwrap(), Vec::new());
    stream.write_all(bytes).await.unwrap();
    stream.read_to_end(&mut said).await.unwrap();
    String::from_utf8_lossy(&said).into()
}

#[tokio::test]
async fn nonsense_is_told_why_and_silence_is_cut_off() {
    let site = Site::started(&[("heddle.rpc.timeout-ms", "200")]).await;
    assert!(last_words(&site, b"GET / HTTP/1.1\r\n\r\n").await.contains("no HTTP"));
    assert!(last_words(&site, b"hrpc\x09\0\0\xff\xff\xff\xff").await.contains("above the limit"));
    assert_eq!(last_words(&site, b"hrpc\x09\0\0\0\0\0\x10half").await, "");
    assert_eq!(last_words(&site, b"").await, "");
}

#[tokio::test]
async fn a_call_that_is_too_large_or_unknown_is_refused() {
    let site = Site::started(&[("ipc.maximum.data.length", "200000")]).await;
    let mut client = site.ports.client("ana").await;
    assert_eq!(
        client.0.call::<()>("getDelegationToken", &()).await.unwrap_err().class,
        Class::NoSuchMethod
    );
    client.submit(|it| it.am_container_spec.command = vec!["x".repeat(190_000)]).await.unwrap();
    let refusal = client
        .submit(|it| it.am_container_spec.command = vec!["x".repeat(210_000)])
        .await
        .unwrap_err();
    assert!(refusal.message.contains("limit of 200000"), "{refusal}");
}

#[tokio::test]
async fn overload_gets_the_answer_that_clients_retry() {
    let site = Site::started(&[("heddle.rpc.max-calls", "0")]).await;
    assert_eq!(site.ports.client("ana").await.draft().await.unwrap_err().class, Class::Retriable);

    let site = Site::started(&[("heddle.rpc.max-connections", "1")]).await;
    let draft = async || site.ports.try_client("ben").await?.draft().await;
    let mut first = site.ports.client("ana").await;
    first.draft().await.unwrap();
    assert_eq!(draft().await.unwrap_err().class, Class::Io);
    drop(first);
    eventually(async || draft().await.ok()).await;
}
