//! The profile that turns GitHub deliveries into chats.
