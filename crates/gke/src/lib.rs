//! The provider for Google Kubernetes Engine.
